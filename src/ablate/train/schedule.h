#pragma once

#include "ablate/train/config.h"

namespace ablate {

// When things happen in a run. `step` counts the steps already taken.
class Schedule {
 public:
  // An empty split gives a run of no steps.
  Schedule(const TrainConfig& config, const Split& train, int64_t max_length);

  // As a share of the peak. The curves are those of Transformers.
  double lr_share(int64_t step) const;
  // Whether the rate never changes after the warm-up.
  bool is_constant() const;
  int64_t warmup_steps() const { return warmup_; }
  bool evaluates_at(int64_t step) const { return step == steps || step % evaluate_every_ == 0; }
  int64_t evaluations() const { return (steps + evaluate_every_ - 1) / evaluate_every_; }
  bool logs_at(int64_t step) const { return evaluates_at(step) || step % log_every_ == 0; }

  int64_t steps_per_epoch;
  int64_t steps;

 private:
  Chosen<LrSchedule> lr_schedule_;
  int64_t warmup_;
  int64_t evaluate_every_;
  int64_t log_every_;
};

}  // namespace ablate
