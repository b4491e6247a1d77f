#pragma once

#include "ablate/graph/ops.h"

// What several families of ops are made of. Gradients at kinks and at zeros are PyTorch's, since padding is all zeros.
namespace ablate {

Tensor sign_of(const Tensor& x);
Tensor magnitude(const Tensor& x);
// With a gradient of 0 at 0, as for a norm.
Tensor root_of_squares(const Tensor& x);
Tensor power_of(const Tensor& x, double exponent);
// What to subtract before an exponential: `top` where it is finite.
Tensor finite_shift(const Tensor& top);
Tensor log_add_exp(const Tensor& a, const Tensor& b);
// As Python's %.
Tensor floor_remainder(const Tensor& a, const Tensor& b);

// `count` entries of an axis, `step` apart.
Tensor strided_slice(const Tensor& x, int64_t axis, int64_t first, int64_t count, int64_t step);
// Puts `step` - 1 zeros between each two entries.
Tensor spread_out(const Tensor& x, int64_t axis, int64_t step);
// A negative amount cuts.
Tensor pad_or_cut(const Tensor& x, int64_t axis, int64_t before, int64_t after, double value = 0);
// The axis gives way to the axes of `indices`.
Tensor take_along(const Tensor& x, int64_t axis, const Tensor& indices);

// As torch.matmul, for operands with two axes or more: computed in `compute`, with a float32 result.
Tensor broadcast_product(const Tensor& a, const Tensor& b, Transposed transposed, DType compute);

}  // namespace ablate
