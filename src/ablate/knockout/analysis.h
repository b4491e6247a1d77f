#pragma once

#include "ablate/knockout/loaded_model.h"
#include "ablate/knockout/patching_data.h"
#include "ablate/knockout/saved_sweep.h"

namespace ablate {

constexpr int kKnockoutFormat = 1;

// Runs the knockout's analysis with one of its replacements, and gives the record that docs/knockouts.md describes.
Json run_knockout(const LoadedModel& loaded, const Tokenizer& tokenizer, const Knockout& knockout, Replacement with,
                  const KnockoutData& data, const SweepStorage& storage = {});

// One record from those of the same sweep on several seeds. Its intervals are over the seeds.
Json average_seeds(const Json& records);

// The sites that a pruning record takes out.
std::vector<Site> pruned_sites(const Architecture& model, const Json& record);

}  // namespace ablate
