#pragma once

#include "ablate/report/comparison/contrast.h"

namespace ablate {

// Gives a comparison whose settings are summarized its unit, its metric, and each variant's averaged runs and summary.
ComparisonView average_settings(Comparison& comparison);

}  // namespace ablate
