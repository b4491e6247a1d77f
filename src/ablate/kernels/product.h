#pragma once

#include "ablate/graph/ops.h"
#include "ablate/kernels/kernel.h"

namespace ablate {

// The kernel for a matmul op, or the op itself where its types have none.
Tensor cpu_product(const Tensor& matmul, Transposed transposed);

// In the type that this processor multiplies it in. bf16 values are exact in float32.
Tensor as_product_operand(const Tensor& x);
// The same, but a weight that is held in bf16 stays so. XLA would widen all of a model's at once, before it starts.
Tensor as_right_operand(const Tensor& x);

void run_product(const KernelCall& call);

}  // namespace ablate
