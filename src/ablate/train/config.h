#pragma once

#include "ablate/base/kinds.h"
#include "ablate/data/images/config.h"
#include "ablate/optim/lr_schedule.h"
#include "ablate/optim/optimizer.h"
#include "ablate/optim/rate_scales.h"
#include "ablate/optim/weight_average.h"
#include "ablate/tasks/own_loss.h"
#include "ablate/tasks/task.h"

namespace ablate {

enum class Precision : uint8_t { kAuto, kF32, kBf16 };
enum class Parallel : uint8_t { kAuto, kRuns, kData, kSharded };

// The type of products.
inline DType compute_dtype(Precision precision) {
  switch (precision) {
    case Precision::kBf16: return DType::kBF16;
    case Precision::kAuto:
    case Precision::kF32: break;
  }
  return DType::kF32;
}

struct CheckpointConfig {
  int64_t every = 0;
  double seconds = 120;
  int64_t keep = 0;
};

// Other ways to give the length of a run. A study turns the one that is above 0 into steps.
struct BudgetConfig {
  double tokens = 0;
  double flops = 0;
  double tokens_per_parameter = 0;

  bool given() const { return tokens > 0 || flops > 0 || tokens_per_parameter > 0; }
};

struct TrainConfig {
  double epochs = 3;
  int64_t steps = 0;
  BudgetConfig budget;
  int64_t batch_size = 64;
  bool shuffle = true;

  double lr = 1e-3;
  Chosen<Optimizer> optimizer{"adamw"};
  double weight_decay = 0.01;
  double clip = 1;
  double warmup = 0.1;
  Chosen<LrSchedule> schedule{"linear"};
  RateScales scales;
  WeightAverage average;

  int64_t evaluate_every = 0;
  std::string select;
  int64_t patience = 0;
  Chosen<Task> task{kDefaultTask};
  OwnLosses losses;
  AugmentConfig augment;
  Precision precision = Precision::kAuto;
  bool fused_attention = true;
  bool deterministic = false;

  // These change how a run is carried out, and its results only by rounding, or by cuDNN's dropout masks.
  int64_t micro_batch_size = 0;
  Parallel parallel = Parallel::kAuto;
  int64_t together = 0;
  bool packing = true;
  bool recompute = false;
  int64_t log_every = 0;
  int64_t top_logits = 0;
  CheckpointConfig checkpoint;

  void describe(Fields& fields);
  // In one forward and backward pass.
  int64_t examples_in_pass() const {
    return micro_batch_size > 0 ? std::min(micro_batch_size, batch_size) : batch_size;
  }
  bool accumulates() const { return examples_in_pass() < batch_size; }
};

// The numbers that a run keeps beside its weights, for the optimizer and for their average.
int64_t optimizer_state_size(const TrainConfig& config, const Architecture& model);

}  // namespace ablate
