#pragma once

#include "ablate/knockout/saved_sweep.h"
#include "ablate/knockout/sweep_programs.h"

namespace ablate {

struct SweepRequest {
  std::vector<Trial> trials;
  std::string metric = "loss";
  Replacement with = Replacement::kZero;
  Positions positions;
  int64_t seed = 0;
  double alpha = 0.05;
};

// The effect of each trial on the scored examples. The layers below a trial's first site are not run again.
std::vector<KnockoutEffect> sweep(const LoadedModel& loaded, const KnockoutData& data, const SweepRequest& request,
                                  const SweepStorage& storage = {});

}  // namespace ablate
