#pragma once

#include <string>
#include <vector>

#include "ablate/report/comparison.h"

// All that qualifies the numbers, as plain text. Every form of the report gives the warnings and the notes.
namespace ablate {

// The study's own, and of numbers that do not compare, matches that miss and runs that learned nothing.
std::vector<std::string> describe_warnings(const Comparison& comparison);
// The variants that train on more or fewer tokens than the baseline, and those with more or fewer FLOPs.
std::vector<std::string> describe_unequal_training(const Comparison& comparison);
// What holds for the whole table: synthetic data, a split that also chose the checkpoints, unequal training.
std::vector<std::string> describe_caveats(const Comparison& comparison);
// The caveats, and then failed seeds, reasons for verdicts, and the study's own notes.
std::vector<std::string> describe_notes(const Comparison& comparison);
// For one of Comparison::also: those of the warnings and notes that concern its metric.
std::vector<std::string> describe_further(const Comparison& further);
// The warnings and the notes as one paragraph, for a form that has no lists.
std::string describe_all_caveats(const Comparison& comparison);

}  // namespace ablate
