#pragma once

#include "ablate/graph/attention.h"
#include "ablate/kernels/kernel.h"

namespace ablate {

// attention_output(attention_weights(..)), found for each example and head alone, and without the keys that a mask
// hides. It keeps one number for each query, from which the gradient finds the weights again.
Tensor cpu_attention(const AttentionInputs& inputs, const AttentionOptions& options);

void run_attention(const KernelCall& call);
void run_attention_gradient(const KernelCall& call);

}  // namespace ablate
