#pragma once

#include "ablate/models/network.h"

namespace ablate {

// The cross-entropy of a language model's items. These take the network's logits, but find them in chunks instead,
// where its forms allow.
ItemScores vocabulary_scores(const Network& network, const Tensor& logits);
// The sum of the losses, times `scale`.
Tensor vocabulary_loss(const Network& network, const Tensor& logits, const Tensor& scale,
                       const LossOptions& options = {});

}  // namespace ablate
