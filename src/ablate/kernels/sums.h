#pragma once

#include "ablate/graph/ops.h"
#include "ablate/kernels/kernel.h"

// The CPU plugin sums one number after another. These sums, of biases' gradients and for clipping, are the long ones.
namespace ablate {

// The kernel for a sum op, or the op itself where it has none.
Tensor cpu_sum(const Tensor& sum, const Axes& axes);

// Writes the sum of the rows to `sums`, or with `adds` adds it.
void sum_columns(const float* x, int64_t rows, int64_t width, float* sums, bool adds, const Threads& threads);

void run_column_sums(const KernelCall& call);
void run_sum_of_squares(const KernelCall& call);

}  // namespace ablate
