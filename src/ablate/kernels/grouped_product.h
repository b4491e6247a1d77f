#pragma once

#include "ablate/graph/ops.h"
#include "ablate/kernels/kernel.h"

// Products in which each group of rows has a matrix of its own. The groups lie end to end, and `sizes`, an i32 for
// each, is known only when the program runs.
namespace ablate {

// x·Wᵀ, in the type of `x` and of the weights.
Tensor cpu_grouped_product(const Tensor& x, const Tensor& sizes, const Tensors& weights);
// The sum of each group's rows, for float32.
Tensor cpu_grouped_sums(const Tensor& x, const Tensor& sizes);

void run_grouped_product(const KernelCall& call);
void run_grouped_weight_gradient(const KernelCall& call);
void run_grouped_sums(const KernelCall& call);

}  // namespace ablate
