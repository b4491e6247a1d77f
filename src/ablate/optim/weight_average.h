#pragma once

#include "ablate/base/fields.h"

namespace ablate {

// An average of the weights over the steps, as torch.optim.swa_utils.AveragedModel keeps one.
struct WeightAverage {
  enum class Kind : uint8_t { kNone, kEma, kUniform };

  Kind kind = Kind::kNone;
  double decay = 0.999;
  std::optional<double> start;

  void describe(Fields& fields);
  bool is_kept() const { return kind != Kind::kNone; }
  // The steps whose weights are left out: as train.average_after gives them, and counted.
  double skipped() const { return start.value_or(kind == Kind::kUniform ? 0.75 : 0); }
  int64_t steps_before(int64_t total_steps) const;
  // How far it moves to the new weights in the step that follows `step` steps; empty if none is kept.
  std::optional<double> rate(int64_t step, int64_t total_steps) const;
};

}  // namespace ablate
