#pragma once

#include "ablate/train/evaluator.h"

namespace ablate {

// One row for each example: its row in the file, its loss, and the task's labels and answers.
std::string predictions_csv(const Architecture& model, const Split& split, const Predictions& predictions);

}  // namespace ablate
