#pragma once

#include "ablate/model/weights.h"
#include "ablate/tracking/speed_meter.h"
#include "ablate/train/feeder.h"

namespace ablate {

// A recipe's compiled programs. Making this starts their compiles in the background.
class TrainingPrograms {
 public:
  TrainingPrograms(Backend& backend, std::shared_ptr<const Recipe> plan, int64_t seed);

  const Program& gradients(int64_t rows);
  // Of that program's matrix products.
  double flops(int64_t rows) const { return flops_.at(rows); }

  const std::shared_ptr<const Recipe> recipe;
  Program update;
  Program evaluate;

 private:
  Backend& backend_;
  std::map<int64_t, Program> gradients_;
  std::map<int64_t, double> flops_;
};

// How many steps the host may be ahead of the device.
inline size_t steps_in_flight(Platform platform) { return platform == Platform::kCpu ? 0 : 3; }

// What one step reads, already on the devices.
struct StepInputs {
  StepInputs(const Recipe& recipe, const Mesh& mesh, const std::vector<HostBatch>& batches, double lr, int64_t step);

  std::vector<std::pair<int64_t, Arrays>> passes;  // rows, inputs
  Arrays settings;
  int64_t examples = 0;
  int64_t tokens = 0;  // without padding
};

// A model and its optimizer on the devices.
class Learner {
 public:
  Learner(TrainingPrograms& programs, Mesh mesh, const SourceTensors& source, int64_t seed);

  struct Outcome {
    Array loss;
    Array gradient_norm;
    StepWork work;
    Arrays gradients;  // by parameter, before clipping; good until the next step
  };

  // Returns before the step is done.
  Outcome step(const StepInputs& inputs, bool keeps_gradients = false);
  // The two halves of a step. The first gives the loss.
  Array find_gradients(const StepInputs& inputs);
  Outcome update(const StepInputs& inputs, bool keeps_gradients = false);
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
