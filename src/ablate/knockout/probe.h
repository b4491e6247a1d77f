#pragma once

#include "ablate/knockout/loaded_model.h"
#include "ablate/knockout/metric_accumulator.h"

namespace ablate {

// accuracy, or mse for a regression.
std::string probe_metric(const TaskFormat& task);

// For each stage, a linear map from its state to the label, fitted on the reference. An effect's baseline is the
// control: the same map fitted to shuffled labels.
std::vector<Effect> probe_stages(const LoadedModel& loaded, const KnockoutData& data, int64_t seed, double alpha);

}  // namespace ablate
