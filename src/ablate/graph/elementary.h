#pragma once

#include "ablate/graph/ops.h"

// Elementwise primitives for floats that only graphs from PyTorch need.
namespace ablate {

// These two have no gradient.
Tensor floor(const Tensor& x);
Tensor round_to_even(const Tensor& x);

Tensor expm1(const Tensor& x);
Tensor atan2(const Operand& y, const Operand& x);
// As in PyTorch, the gradients are 0 and not NaN where the exponent or the base is 0.
Tensor pow(const Operand& base, const Operand& exponent);

}  // namespace ablate
