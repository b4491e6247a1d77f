#pragma once

#include "ablate/graph/output_layer.h"
#include "ablate/kernels/kernel.h"

// chunked_scores and chunked_loss, with each chunk's logits used up while they are in the cache.
namespace ablate {

ItemScores cpu_vocabulary_scores(const OutputLayer& layer, const Tensor& labels);
// A `frozen` weight gets a gradient of 0, which saves a third of the work.
Tensor cpu_vocabulary_loss(const OutputLayer& layer, const Tensor& labels, const Tensor& scale, bool frozen = false,
                           const LossOptions& options = {});

void run_vocabulary_scores(const KernelCall& call);
void run_vocabulary_loss(const KernelCall& call);

}  // namespace ablate
