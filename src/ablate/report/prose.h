#pragma once

#include <string>
#include <vector>

#include "ablate/report/comparison.h"
#include "ablate/report/prose/terms.h"

// What the renderings say, as plain text, so that they all say the same.
namespace ablate {

// The lead: the verdicts, and which way the open results lean.
std::string describe_findings(const Comparison& comparison);
// A paragraph for each part of the design: settings, steps, pairs, effects, scaling, seeds saved and references.
std::vector<std::string> describe_design_findings(const Comparison& comparison);
// How many runs failed, and how many are still to come.
std::vector<std::string> describe_missing_runs(const StudyOutcome& study);
// What would settle the inconclusive results; nothing if more seeds would not.
std::vector<std::string> describe_seeds_needed(const Comparison& comparison);
// A sentence, or nothing.
std::string describe_tuned_rates(const StudyOutcome& study);
// How the settings are averaged.
std::string describe_average(const Comparison& comparison);
std::string describe_methods(const Comparison& comparison);

}  // namespace ablate
