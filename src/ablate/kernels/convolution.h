#pragma once

#include "ablate/graph/convolution.h"
#include "ablate/kernels/kernel.h"

// Convolutions as products of patches. The CPU plugin's own sum in an order that depends on the number of threads.
namespace ablate {

// The kernel for a convolution op or one of its gradients, or the op itself where its type has none.
Tensor cpu_convolution(const Tensor& op, const ConvolutionAttributes& attributes);

void run_convolution(const KernelCall& call);

}  // namespace ablate
