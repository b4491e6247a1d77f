#pragma once

#include "ablate/base/json.h"
#include "ablate/report/evidence.h"

namespace ablate {

// For one record of run_knockout or average_seeds. The figures' names are endings for the caller's own.
std::vector<Figure> draw_knockout(const Json& record);

// A sentence on the records of a sweep, one for each seed; empty for the other analyses.
std::string describe_largest_effect(const std::vector<const Json*>& records);

}  // namespace ablate
