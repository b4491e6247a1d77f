#include "ablate/train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ablate/graph/shape.h"

namespace ablate {
namespace {

// 0.1 × 30 is a hair above 3 in floating point.
int64_t share_of(double share, int64_t whole) {
  return static_cast<int64_t>(std::ceil(share * static_cast<double>(whole) - 1e-9));
}

}  // namespace

Schedule::Schedule(const TrainConfig& config, const Split& train, int64_t max_length)
    : steps_per_epoch(std::max<int64_t>(
          1, divide_up(train.long_text ? train.length(0) / max_length : train.size(), config.batch_size))),
      steps(config.steps > 0 ? config.steps : std::max<int64_t>(1, share_of(config.epochs, steps_per_epoch))),
      decay_(config.schedule),
      floor_(config.final_lr),
      warmup_(config.warmup < 1 ? share_of(config.warmup, steps) : std::llround(config.warmup)),
      evaluate_every_(config.evaluate_every > 0 ? config.evaluate_every : steps_per_epoch),
      log_every_(config.log_every > 0 ? config.log_every : divide_up(steps, 2000)) {
  if (train.size() == 0 || config.epochs == 0) steps = 0;
}

double Schedule::lr_share(int64_t step) const {
  if (step < warmup_) return static_cast<double>(step) / static_cast<double>(warmup_);
  if (decay_ == Decay::kConstant) return 1;
  const double done = static_cast<double>(step - warmup_) / static_cast<double>(std::max<int64_t>(1, steps - warmup_));
  return floor_ + (1 - floor_) * (decay_ == Decay::kLinear ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2);
}

}  // namespace ablate
