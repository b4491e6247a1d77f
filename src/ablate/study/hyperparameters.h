#pragma once

#include "ablate/base/json.h"
#include "ablate/tracking/event_file.h"

namespace ablate {

// Adds each key of a flat config. What is no number or flag becomes text.
void add_hyperparameters(RunDescription& run, const Json& config);

}  // namespace ablate
