#pragma once

#include "ablate/graph/ops.h"

// Functions of neural networks, composed from the primitives. Those that reduce do so over the last axis. The
// commonest are declared in ablate/tensor.h.
namespace ablate {

// x[..., index], and 0 where the index is negative.
Tensor pick(const Tensor& x, const Tensor& index);

// Scaled to a mean square of 1, after subtracting the mean if `centre`.
Tensor normalize(const Tensor& x, double epsilon, bool centre);
// The same, with the variance from the mean square. That loses digits where the mean dwarfs the spread, though far
// fewer than bf16 does. The compiler must keep each row's statistics, which a GPU's would find again in every kernel.
Tensor normalize_in_one_pass(const Tensor& x, double epsilon, bool centre);

// A well-mixed u32 for each pair of u32 values.
Tensor hash_pair(const Tensor& key, const Operand& counter);
// Zeroes each element with probability `rate`, by its random u32 in `bits`, and scales up the rest.
Tensor dropout(const Tensor& x, const Tensor& bits, double rate);

}  // namespace ablate
