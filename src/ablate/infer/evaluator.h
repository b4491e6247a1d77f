#pragma once

#include "ablate/models/batch.h"
#include "ablate/nn/scope.h"
#include "ablate/runtime/backend.h"
#include "ablate/tasks/predictions.h"

namespace ablate {

struct EvaluationSetup {
  ForwardOptions forward;
  int64_t devices = 1;
  int64_t most_tokens = 4096;  // in a batch
  bool packing = true;
  bool token_logits = false;  // a language model reads only its labelled tokens, and gives their logits
};

// Runs a model over whole splits with one program. Each example counts once, whatever the devices and batches.
class Evaluator {
 public:
  // The model and the splits must outlive this. A split of a masked task must have its masks already.
  Evaluator(const Architecture& model, std::vector<const Split*> splits, EvaluationSetup setup);

  Computation computation() const;
  // `program` is the compiled computation.
  Predictions run(const Program& program, const Mesh& mesh, const Arrays& weights, size_t split) const;

 private:
  const Architecture& model_;
  std::vector<const Split*> splits_;
  EvaluationSetup setup_;
  BatchShape shape_;
  std::vector<std::vector<Packing>> batches_;
};

}  // namespace ablate
