#pragma once

#include <span>

#include "ablate/report/comparison/contrast.h"

namespace ablate {

// Tests each variant against the baseline, and each declared pair, in all the views under one correction. Needs the
// variants' summaries.
void compare_differences(std::span<const ComparisonView> views);

// The seeds that would settle each inconclusive difference, here and in its settings.
void count_seeds_needed(Comparison& comparison);

}  // namespace ablate
