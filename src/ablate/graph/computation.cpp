#include "ablate/graph/computation.h"

#include <ranges>
#include <unordered_set>

#include "ablate/base/error.h"
#include "ablate/graph/convolution.h"

namespace ablate {

void Computation::output(std::string output_name, Tensor value, int64_t split_axis) {
  outputs.push_back({std::move(output_name), std::move(value), split_axis, {}});
}

void Computation::update(const Tensor& state, Tensor value) {
  if (state->op != Op::kInput || state.shape() != value.shape() || state.dtype() != value.dtype()) {
    fail("update: {} cannot replace '{}', {}", value.describe(), state->text, state.describe());
  }
  outputs.push_back({state->text, std::move(value), state->numbers[0], state});
}

Tensors Computation::ops() const {
  Tensors roots;
  for (const Output& result : outputs) {
    roots.push_back(result.value);
    if (result.donor) roots.push_back(result.donor);
  }
  // The other inputs of a custom gradient serve only its rule.
  Tensors order = topological_order(roots);
  std::unordered_set<const Node*> needed;
  for (const Tensor& root : roots) needed.insert(&root.node());
  for (const Tensor& x : std::views::reverse(order)) {
    if (!needed.contains(&x.node())) continue;
    const size_t count = x->op == Op::kCustomGradient ? 1 : x->inputs.size();
    for (size_t i = 0; i < count; ++i) needed.insert(&x->inputs[i].node());
  }
  std::erase_if(order, [&](const Tensor& x) { return !needed.contains(&x.node()); });
  return order;
}

double Computation::flops() const {
  double total = 0;
  for (const Tensor& y : ops()) {
    if (y->op == Op::kConvolve) total += convolution_flops(y);
    if (y->op != Op::kMatmul) continue;
    const int64_t depth = y->inputs[0].dim(y->numbers[0] != 0 ? -2 : -1);
    total += 2.0 * static_cast<double>(element_count(y.shape())) * static_cast<double>(depth);
  }
  return total;
}

}  // namespace ablate
