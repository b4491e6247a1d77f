#pragma once

#include "ablate/knockout/cases.h"
#include "ablate/knockout/saved_sweep.h"
#include "ablate/knockout/subject.h"

namespace ablate {

// Runs the knockout's analysis. The result is a list of the records that docs/knockouts.md describes: one for each
// replacement.
Json run_knockout(const Subject& subject, const Tokenizer& tokenizer, const Knockout& knockout,
                  const KnockoutData& data, const SweepStorage& storage = {});

// The sites that a pruning record takes out.
std::vector<Site> pruned_sites(const Architecture& model, const Json& record);

}  // namespace ablate
