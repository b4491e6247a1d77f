#include "ablate/graph/computation.h"

#include "ablate/base/error.h"
#include "ablate/graph/op.h"

namespace ablate {

void Computation::output(std::string output_name, Tensor value, int64_t split_axis) {
  outputs.push_back({std::move(output_name), std::move(value), split_axis, {}});
}

void Computation::update(const Tensor& state, Tensor value) {
  if (!is_input(state)) fail("update: {} is not an input", state.describe());
  if (state.type() != value.type()) {
    fail("update: {} cannot replace '{}', {}", value.describe(), input_name(state), state.describe());
  }
  outputs.push_back({input_name(state), std::move(value), input_split_axis(state), state});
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
