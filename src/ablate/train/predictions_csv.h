#pragma once

#include "ablate/train/evaluator.h"

namespace ablate {

// One row for each example: its row in the file, its loss, and the task's labels and answers. With `top_logits`,
// only that many classes have their logits there, as top_1 and top_1_logit and so on.
std::string predictions_csv(const Architecture& model, const Split& split, const Predictions& predictions,
                            int64_t top_logits);

}  // namespace ablate
