#pragma once

#include "ablate/report/comparison.h"
#include "ablate/report/text_table.h"

// How the renderings show a metric beside the main one. Each takes one of Comparison::also.
namespace ablate {

// "arc.accuracy; higher is better"
std::string further_heading(const Comparison& further);
// Without the costs, which the main table has.
TextTable further_table(const Comparison& further);

// Those that are featured.
std::vector<const Comparison*> featured_metrics(const Comparison& comparison);

}  // namespace ablate
