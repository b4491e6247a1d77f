#pragma once

#include "ablate/model/transformer.h"

namespace ablate {

// The cross-entropy of a language model's items. These take the transformer's logits, but find them in chunks instead,
// where its forms allow.
ItemScores vocabulary_scores(const Transformer& transformer, const Tensor& logits);
// The sum of the losses, times `scale`.
Tensor vocabulary_loss(const Transformer& transformer, const Tensor& logits, const Tensor& scale);

}  // namespace ablate
