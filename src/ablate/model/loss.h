#pragma once

#include "ablate/model/batch.h"

namespace ablate {

// One loss for each item, and 0 for one without a label: cross-entropy, or for multilabel and regress the mean over
// the outputs of the binary cross-entropy or the squared error.
Tensor item_losses(const Architecture& model, const Batch& batch, const Tensor& logits);

}  // namespace ablate
