// The checksum is made right again, since whoever writes a hostile file can do the same.

#include "ablate/graph/computation.h"
#include "ablate/traced/record.h"
#include "support/fuzz.h"
#include "traced/small_graph.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() { return {small_graph_body()}; }

void fuzz_one(std::string_view input) {
  const TracedGraph graph(sealed_graph(input), "a.graph");
  graph.check_sizes(2, 3);
  const Tensor y = build_traced(graph, {{"x", ablate::input("x", DType::kF32, {2, 3, 4})}}, plain_host());
  Computation computation{"fuzz"};
  computation.output("y", y);
  fuzz_check(!to_stablehlo(computation).text.empty(), "what was built can be printed");

  // A start may rightly have billions of numbers.
  const std::string steps = compact_json(graph.record().graph().value("steps", Json()));
  for (size_t digits = 0; const char c : steps) {
    digits = c >= '0' && c <= '9' ? digits + 1 : 0;
    if (digits > 3) return;
  }
  for (const TracedParameter& parameter : graph.parameters())
    fuzz_check(graph.start(parameter.name, "", 1).shape() == parameter.shape, "a start has its parameter's shape");
}

}  // namespace ablate
