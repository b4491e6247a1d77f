#pragma once

#include "ablate/graph/tensor.h"

namespace ablate {

// The gradient of a scalar with respect to each of `inputs`; zeros where it does not depend on one.
Tensors gradients(const Tensor& scalar, const Tensors& inputs);

// The vector-Jacobian product: the same, given `grads`, the gradient of each of `outputs`.
Tensors vjp(const Tensors& outputs, const Tensors& grads, const Tensors& inputs);

// The value of `function()`. Its gradient computes the function again instead of keeping the values inside it.
Tensor recompute(const std::function<Tensor()>& function);
// The same for several values: matrices of one type, with equally many rows.
Tensors recompute_all(const std::function<Tensors()>& function);

}  // namespace ablate
