#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ablate/base/error.h"
#include "ablate/runtime/host_array.h"

// A PyTorch module or function, as the tracer left it. Nothing here runs Python.
namespace ablate {

// In a shape, in place of a size.
constexpr int64_t kFreeBatch = -1;
constexpr int64_t kFreeLength = -2;

struct TracedInput {
  std::string name;
  DType dtype = DType::kF32;  // or kI32, or kBool
  Shape shape;                // with kFreeBatch and kFreeLength
};

enum class TracedStart : uint8_t {
  kOwn,  // the module set it, or it is a norm's ones or zeros: see TracedGraph::start
  // Left at PyTorch's random default, so the caller starts it as it does its own.
  kMatrix,  // of a Linear, an Embedding or a MultiheadAttention
  kFilter,  // of a convolution: [outputs, inputs of a group, kernel sizes...]
  kBias,
};

// A tensor that belongs with the weights: a parameter, or a buffer that starts at random. Other buffers are constants
// of the graph.
struct TracedParameter {
  std::string name;  // as in named_parameters(): gate.weight. Tied ones have the first of their names.
  Shape shape;       // of any rank, 0 too
  TracedStart start = TracedStart::kOwn;
  bool frozen = false;  // requires_grad=False, or a buffer. The graph stops its gradient; it must not decay either.
  bool is_buffer = false;
};

struct GraphRecord;

// Cheap to copy.
class TracedGraph {
 public:
  // Throws InputError, naming `source`, for damaged bytes, and NewerFormat for those of a later release.
  TracedGraph(std::string bytes, const std::string& source);

  // The graph file.
  const std::string& bytes() const;
  // Changes only with what it computes and how it starts: not with comments, lines, paths or the class's name.
  const std::string& digest() const;
  // ideas.py:MyFfn
  const std::string& title() const;
  // Of the class or function.
  const Location& where() const;

  // Those of the request's that it was given, in their order. It may name one and not read it.
  const std::vector<TracedInput>& inputs() const;
  bool takes(const std::string& input) const;
  bool reads(const std::string& input) const;
  // With kFreeBatch and kFreeLength.
  const Shape& output_shape() const;
  const std::vector<TracedParameter>& parameters() const;

  // Whether training draws a number for a whole row, as stochastic depth does. Examples then need rows of their own.
  bool draws_by_row() const;
  // Whether it draws one for the whole batch, which needs DrawKeys::step.
  bool draws_by_step() const;
  // Throws InputError, with the line that sets the limit, unless the module works at these sizes.
  void check_sizes(int64_t batch, int64_t length) const;

  // The float32 start of a parameter by the module's own rule, which is PyTorch's default unless it is kOwn. Random
  // numbers depend on the seed, on `place` (such as layers.0.ffn) and on the parameter's name.
  HostArray start(const std::string& parameter, const std::string& place, int64_t seed) const;

  // For this module's own code.
  const GraphRecord& record() const { return *record_; }

 private:
  std::shared_ptr<const GraphRecord> record_;
};

}  // namespace ablate
