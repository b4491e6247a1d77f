#pragma once

#include "ablate/io/checksum.h"
#include "ablate/models/pretrained/peft/adapter_config.h"
#include "ablate/tasks/scoring.h"
#include "ablate/train/checkpoint.h"
#include "ablate/train/train_state.h"

namespace ablate {

struct TrackingRequest;

struct RunRequest {
  int64_t seed = 0;
  double lr = 0;
  SourceTensors source;  // the starting weights; those that it lacks are drawn
  std::string family;    // see StoredModel
  BaseModel base;        // likewise
  bool keeps_model = true;
  bool tests = true;   // a run that only chooses a learning rate must not see the test split
  std::string metric;  // that the study compares

  Store* store = nullptr;
  std::string folder;  // the run's prefix in it
  Mesh mesh;
  ProcessGroup process_group;
  const TrackingRequest* tracking = nullptr;
  // Called after each step, and first with the step at which the run starts or resumes.
  std::function<void(int64_t step, std::optional<double> loss)> on_step = [](int64_t, std::optional<double>) {};
};

struct RunResult {
  std::string divergence;  // how it diverged; empty if it did not
  int64_t steps = 0;
  int64_t best_step = 0;
  Scores validation;
  Scores test;
  Checksums files;  // of what it wrote, by the path in its folder
};

// Trains one run, or goes on from its checkpoint, and writes metrics.csv, predictions.csv and model/. The checkpoints
// stay: call `drop_checkpoints` once the result is safe.
RunResult train(TrainingPrograms& programs, const RunRequest& request);
// Scores the weights in `request.source` as the end of a run does, and writes only predictions.csv.
RunResult score_again(TrainingPrograms& programs, const RunRequest& request);
void drop_checkpoints(Store& store, const std::string& folder, const CheckpointConfig& config);

}  // namespace ablate
