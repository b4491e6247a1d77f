#pragma once

#include "ablate/models/network.h"
#include "ablate/tasks/task.h"

namespace ablate {

// These call the model's task, and label their ops as the loss's.
Tensor item_losses(const Architecture& model, const Batch& batch, const Tensor& logits);
ItemScores item_scores(const Network& network, const Tensor& logits);
Tensor training_loss(const Task& task, const Network& network, const Tensor& logits, const Tensor& scale);

// For tasks to build on.

Tensor likeliest_classes(const Architecture& model, const Tensor& logits);
// For each output.
Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets);
// Of each item that has a label; 0 for the others.
Tensor mean_over_outputs(const Batch& batch, const Tensor& losses);

}  // namespace ablate
