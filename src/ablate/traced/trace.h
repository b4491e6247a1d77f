#pragma once

#include <map>
#include <memory>
#include <optional>

#include "ablate/base/files.h"
#include "ablate/traced/traced_graph.h"

// Runs the user's Python, to turn modules and functions into graphs.
namespace ablate {

struct TraceInput {
  // What the check fills it with.
  enum class Holds : uint8_t {
    kNumbers,    // float32
    kMask,       // bool. Where its last two axes are the length, the diagonal is true.
    kPositions,  // int64, below the length
    kLabels,     // int64, below `classes`
  };

  std::string name;
  Shape shape;  // with kFreeBatch and kFreeLength
  Holds holds = Holds::kNumbers;
  bool if_named = false;  // given by keyword, and only if `forward` names it; else in order, as far as it takes them
  int64_t classes = 0;
};

struct TraceRequest {
  fs::path file;
  std::string name;  // of a class derived from nn.Module, or of a function
  // The constructor, or the function, is given those that it names.
  std::map<std::string, int64_t> offered;
  std::string args = "{}";  // a JSON object, all of which it is given
  std::vector<TraceInput> inputs;
  // The shapes that its one result may have; if empty, any that is made of fixed sizes, the batch and the length.
  std::vector<Shape> outputs;
};

struct TraceResult {
  // Empty if it was refused. `refusal` then has the user's file and line, the cause and what to do.
  std::optional<TracedGraph> graph;
  std::string refusal;
  std::string samples;             // the module's own results, for check_traced; as large as twice its parameters
  std::vector<std::string> named;  // of `offered`: the others cannot change the graph
  std::vector<fs::path> sources;   // `file`, and whatever else was imported that is no installed package
  std::string torch_version;
};

// $ABLATE_PYTHON, or else python3.
std::string tracing_python();
// Changes with the tracer and its ops, so it belongs in the key of a cached result.
std::string tracer_digest();

class TracerProcess;

// Starts Python at the first request and keeps it, with no thread, since importing PyTorch is most of the cost. That
// holds some 400 MB, so do not keep it longer than needed. What the user's code prints goes to standard error.
class Tracer {
 public:
  // Throws InputError if there is no such Python, or it has no PyTorch.
  TraceResult trace(const TraceRequest& request);

 private:
  std::shared_ptr<TracerProcess> process_;
};

}  // namespace ablate
