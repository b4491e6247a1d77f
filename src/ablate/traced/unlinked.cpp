// Lets the program link until src/ablate/traced has these.
#include "ablate/traced/build.h"
#include "ablate/traced/check.h"
#include "ablate/traced/trace.h"

#define ABSENT                                   \
  {                                              \
    fail("PyTorch blocks are not built in yet"); \
  }
#pragma GCC diagnostic ignored "-Wunused-parameter"
namespace ablate {
[[gnu::weak]] TracedGraph::TracedGraph(std::string, const std::string&) ABSENT
    [[gnu::weak]] const std::string& TracedGraph::bytes() const ABSENT
    [[gnu::weak]] const std::string& TracedGraph::digest() const ABSENT
    [[gnu::weak]] const std::vector<TracedInput>& TracedGraph::inputs() const ABSENT
    [[gnu::weak]] bool TracedGraph::reads(const std::string&) const ABSENT
    [[gnu::weak]] bool TracedGraph::draws_by_row() const ABSENT
    [[gnu::weak]] bool TracedGraph::draws_by_step() const ABSENT
    [[gnu::weak]] void TracedGraph::check_sizes(int64_t, int64_t) const ABSENT
    [[gnu::weak]] HostArray TracedGraph::start(const std::string&, const std::string&, int64_t) const ABSENT
    [[gnu::weak]] Tensor
    build_traced(const TracedGraph&, const std::map<std::string, Tensor>&, const TracedHost&) ABSENT
    [[gnu::weak]] double check_traced(const TracedGraph&, const std::string&, Backend&) ABSENT [[gnu::weak]] std::string
    tracing_python() ABSENT [[gnu::weak]] std::string tracer_digest() ABSENT
    [[gnu::weak]] std::vector<TraceResult> trace_modules(const std::vector<TraceRequest>&) ABSENT
}  // namespace ablate
