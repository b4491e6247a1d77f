#pragma once

#include "ablate/model/scope.h"
#include "ablate/runtime/backend.h"

namespace ablate {

// A model's answers on a split: one entry for each item, in the order of the examples. An item is an example; in a
// language model, a token that has a target; in `tag`, a token that has a tag or begins a word.
struct Predictions {
  std::vector<int64_t> examples;
  std::vector<int64_t> positions;
  std::vector<int32_t> labels;   // kNoLabel where there is none; 0 where the split's `values` has the targets
  std::vector<int32_t> classes;  // the likeliest
  std::vector<float> losses;
  std::vector<float> logits;  // [items, outputs]; empty for a language model, unless asked for

  int64_t size() const { return std::ssize(examples); }
};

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
  // The model and the splits must outlive this. A masked_lm split must have its masks already.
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
