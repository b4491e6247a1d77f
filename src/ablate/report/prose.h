#pragma once

#include <string>
#include <vector>

#include "ablate/report/comparison.h"

namespace ablate {

// What the renderings say, as plain text, so that they all say the same.

// "a, b and c", or "a, b and 4 more"
std::string list_of(std::vector<std::string> items, size_t most = 5);

// The decimals for every value of the metric in one report.
int metric_decimals(const Comparison& comparison);

std::string describe_findings(const Comparison& comparison);
// How many runs failed, and how many are still to come.
std::vector<std::string> describe_missing_runs(const StudyOutcome& study);
// What would settle the inconclusive results; nothing if more seeds would not.
std::vector<std::string> describe_seeds_needed(const Comparison& comparison);
// A caption for the results.
std::string describe_table(const StudyOutcome& study);
std::string describe_methods(const Comparison& comparison);

}  // namespace ablate
