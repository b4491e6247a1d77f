#include "ablate/graph/computation.h"

#include "ablate/base/error.h"
#include "ablate/graph/convolution.h"

namespace ablate {
namespace {

double flops_of(const Tensors& ops) {
  double total = 0;
  for (const Tensor& y : ops) {
    if (y->op == Op::kConvolve) total += convolution_flops(y);
    if (y->op == Op::kKernel) total += y->scalar;
    if (y->region) total += static_cast<double>(y->numbers[0]) * flops_of(needed_ops(y->region->results));
    if (y->op != Op::kMatmul) continue;
    const int64_t depth = y->inputs[0].dim(y->numbers[0] != 0 ? -2 : -1);
    total += 2.0 * static_cast<double>(element_count(y.shape())) * static_cast<double>(depth);
  }
  return total;
}

}  // namespace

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
  return needed_ops(roots);
}

double Computation::flops() const { return flops_of(ops()); }

}  // namespace ablate
