#pragma once

#include "ablate/graph/ops.h"

// Functions of neural networks, composed from the primitives. Those that reduce do so over the last axis.
namespace ablate {

// At least float32: statistics and losses are not computed in bf16.
Tensor to_f32(const Tensor& x);

Tensor relu(const Tensor& x);
Tensor gelu(const Tensor& x);
Tensor gelu_tanh(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor softplus(const Tensor& x);

Tensor mean(const Tensor& x);
Tensor argmax(const Tensor& x);
// x[..., index], and 0 where the index is negative.
Tensor pick(const Tensor& x, const Tensor& index);
Tensor softmax(const Tensor& x);
// Over the allowed entries. A row with none is uniform, not NaN.
Tensor masked_softmax(const Tensor& x, const Tensor& allowed);
Tensor log_sum_exp(const Tensor& x);
Tensor log_softmax(const Tensor& x);
// One loss a row, and 0 where the label is negative.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels);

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
