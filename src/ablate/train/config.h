#pragma once

#include "ablate/data/images/config.h"
#include "ablate/tasks/task.h"

namespace ablate {

enum class Optimizer : uint8_t { kAdamW, kSgd };
enum class Decay : uint8_t { kLinear, kCosine, kConstant };
enum class Precision : uint8_t { kAuto, kF32, kBf16 };
enum class Parallel : uint8_t { kAuto, kRuns, kData, kSharded };

struct CheckpointConfig {
  int64_t every = 0;
  double seconds = 120;
  int64_t keep = 0;
};

struct TrainConfig {
  double epochs = 3;
  int64_t steps = 0;
  int64_t batch_size = 64;
  bool shuffle = true;

  Optimizer optimizer = Optimizer::kAdamW;
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double momentum = 0.9;
  double weight_decay = 0.01;
  double clip = 1;
  double warmup = 0.1;
  Decay schedule = Decay::kLinear;
  double final_lr = 0;

  int64_t evaluate_every = 0;
  std::string select;
  int64_t patience = 0;
  Chosen<Task> task{kDefaultTask};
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
};

}  // namespace ablate
