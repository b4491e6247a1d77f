#pragma once

#include "ablate/graph/ops.h"
#include "ablate/kernels/kernel.h"

namespace ablate {

// normalize(x, epsilon, centre) × weight + bias, for float32 [tokens, width]. The bias may be empty.
Tensor cpu_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon, bool centre);

void run_norm(const KernelCall& call);
void run_norm_gradient(const KernelCall& call);

}  // namespace ablate
