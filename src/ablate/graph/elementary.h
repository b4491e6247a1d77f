#pragma once

#include "ablate/graph/ops.h"

// Elementwise primitives that only graphs from PyTorch need.
namespace ablate {

// These two have no gradient.
Tensor floor(const Tensor& x);
Tensor round_to_even(const Tensor& x);

Tensor expm1(const Tensor& x);
Tensor atan2(const Operand& y, const Operand& x);
// As in PyTorch, the gradients are 0 and not NaN where the exponent or the base is 0.
Tensor pow(const Operand& base, const Operand& exponent);

// `less` and `at_least` leave the sign to the type, and the plugin folds them on two constants as if -1 were the
// greatest i32. Their text is part of stored hashes, so these say it instead.
Tensor signed_less(const Operand& a, const Operand& b);
Tensor signed_at_least(const Operand& a, const Operand& b);

}  // namespace ablate
