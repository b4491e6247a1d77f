#pragma once

#include "ablate/model/transformer.h"

namespace ablate {

// One loss for each item, and 0 for one without a label: cross-entropy, or for multilabel and regress the mean over
// the outputs of the binary cross-entropy or the squared error.
Tensor item_losses(const Architecture& model, const Batch& batch, const Tensor& logits);

// These take the transformer's logits, but over a vocabulary they find them in chunks instead, where its forms allow.
ItemScores item_scores(const Transformer& transformer, const Tensor& logits);
// The sum of the items' losses, times `scale`.
Tensor total_loss(const Transformer& transformer, const Tensor& logits, const Tensor& scale);

}  // namespace ablate
