#pragma once

#include "ablate/graph/tensor.h"

namespace ablate {

struct Scanned {
  Tensors carry;
  Tensors outputs;
};

// Gives the next carry, in the types that it took, and this step's outputs.
using ScanStep = std::function<Scanned(const Tensors& carry, const Tensors& inputs)>;

// As jax.lax.scan: runs `step` along the first axis of `inputs`, and gives the last carry and the outputs stacked on a
// new first axis. `step` is called once, and may use any tensor from outside. The gradient keeps each step's carry,
// and computes the step again.
Scanned scan(const Tensors& carry, const Tensors& inputs, const ScanStep& step);

}  // namespace ablate
