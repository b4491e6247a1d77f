#include "ablate/train/schedule.h"

#include <algorithm>

#include "ablate/graph/shape.h"

namespace ablate {

Schedule::Schedule(const TrainConfig& config, const Split& train, int64_t max_length)
    : steps_per_epoch(std::max<int64_t>(
          1, divide_up(train.long_text ? train.length(0) / max_length : train.size(), config.batch_size))),
      steps(config.steps > 0 ? config.steps : std::max<int64_t>(1, share_of(config.epochs, steps_per_epoch))),
      lr_schedule_(config.schedule),
      warmup_(steps_in(config.warmup, steps)),
      evaluate_every_(config.evaluate_every > 0 ? config.evaluate_every : steps_per_epoch),
      log_every_(config.log_every > 0 ? config.log_every : divide_up(steps, 2000)) {
  if (train.size() == 0 || config.epochs == 0) steps = 0;
}

double Schedule::lr_share(int64_t step) const {
  if (step >= warmup_) return lr_schedule_->factor({step, warmup_, steps});
  const double first = lr_schedule_->first_factor();
  return first + (1 - first) * (static_cast<double>(step) / static_cast<double>(warmup_));
}

bool Schedule::is_constant() const {
  constexpr int64_t kMostChecked = 10'000'000;
  if (warmup_ > 0 && lr_share(0) > 0) return false;
  if (warmup_ >= steps) return true;
  if (steps - warmup_ > kMostChecked) return false;
  for (int64_t step = steps; step >= warmup_; --step) {
    if (lr_share(step) != 1) return false;
  }
  return true;
}

}  // namespace ablate
