#pragma once

#include "ablate/model/weights.h"
#include "ablate/train/feeder.h"

namespace ablate {

// A recipe's compiled programs. Making this starts their compiles in the background.
class TrainingPrograms {
 public:
  TrainingPrograms(Backend& backend, std::shared_ptr<const Recipe> plan, int64_t seed);

  const Program& gradients(int64_t rows);

  const std::shared_ptr<const Recipe> recipe;
  Program update;
  Program evaluate;

 private:
  Backend& backend_;
  std::map<int64_t, Program> gradients_;
};

// What one step reads, already on the devices.
struct StepInputs {
  StepInputs(const Recipe& recipe, const Mesh& mesh, const std::vector<HostBatch>& batches, double lr, int64_t step);

  std::vector<std::pair<int64_t, Arrays>> passes;  // rows, inputs
  Arrays settings;
};

// A model and its optimizer on the devices.
class Learner {
 public:
  Learner(TrainingPrograms& programs, Mesh mesh, const SourceTensors& source, int64_t seed);

  struct Outcome {
    Array loss;
    Array gradient_norm;
  };

  // Returns before the step is done.
  Outcome step(const StepInputs& inputs);
  Predictions predict(Recipe::EvaluationSplit split) const;

  // The arrays of `state` in one optimizer slot, or for "" the trained weights.
  Arrays group(const std::string& slot) const;
  // Frees the optimizer's memory, after which only `predict` works.
  void finish();

  Arrays frozen;
  Arrays state;  // the trained weights, their batch norms' statistics and the optimizer's slots

 private:
  TrainingPrograms& programs_;
  const Recipe& recipe_;
  Mesh mesh_;
  Arrays totals_;  // of the loss and gradients, when a step has several passes
};

}  // namespace ablate
