#pragma once

#include "ablate/report/outcome.h"
#include "ablate/study/study.h"

namespace ablate {

// Of one run that takes all its steps, on examples of the training split's mean length.
TrainingCost training_cost(const Variant& variant);
// The same for any number of steps. `variant` must outlive it.
std::function<TrainingCost(int64_t steps)> cost_by_steps(const Variant& variant);
// By such a run, counting repeats.
double examples_drawn(const Variant& variant);
// Of one full batch of such examples, forward and backward.
double step_flops(const Variant& variant);

}  // namespace ablate
