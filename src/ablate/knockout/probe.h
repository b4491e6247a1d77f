#pragma once

#include "ablate/knockout/subject.h"
#include "ablate/knockout/tally.h"

namespace ablate {

// accuracy, or mse for a regression.
std::string probe_metric(const TaskFormat& task);

// For each stage, a linear map from its state to the label, fitted on the reference. An effect's baseline is the
// control: the same map fitted to shuffled labels.
std::vector<Effect> probe_stages(const Subject& subject, const KnockoutData& data, int64_t seed, double alpha);

}  // namespace ablate
