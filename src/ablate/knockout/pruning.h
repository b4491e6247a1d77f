#pragma once

#include "ablate/knockout/sweep.h"

namespace ablate {

struct PruningPoint {
  int64_t count = 0;  // of the sites that are zeroed
  Effect ranked;
  std::vector<double> random;  // the metric under each random order
};

struct PruningCurve {
  std::vector<Site> ranking;  // the least important first
  std::vector<PruningPoint> points;
};

// Ranks the sites on the reference, and zeroes more and more of them on the scored examples.
PruningCurve pruning_curve(const LoadedModel& loaded, const KnockoutData& data, const Knockout& knockout,
                           const SweepStorage& storage);

// How many sites the key `prune` takes out.
int64_t pruned_count(const Knockout& knockout);

// Writes the model without these sites, in tensors that are really smaller.
void save_pruned(Store& store, const std::string& prefix, const LoadedModel& loaded, const std::vector<Site>& removed,
                 const Tokenizer& tokenizer, const std::string& family);

}  // namespace ablate
