#pragma once

#include "ablate/models/architecture.h"
#include "ablate/nn/scope.h"

// From the last state to float32 logits. `root` is the whole model's scope.
namespace ablate {

Tensor language_head(const Scope& root, const Architecture& model, Tensor x);
Tensor task_head(const Scope& root, const Architecture& model, Tensor x);

// [rows, width]
Tensor embedding_table(const Scope& at, int64_t rows);

}  // namespace ablate
