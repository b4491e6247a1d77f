#pragma once

#include "ablate/base/json.h"
#include "ablate/report/scaling.h"

namespace ablate {

// Adds `scaling` to results.json and, where there is just one fit, its multipliers to the variants.
void add_scaling_json(Json& results, const Scaling& scaling);

}  // namespace ablate
