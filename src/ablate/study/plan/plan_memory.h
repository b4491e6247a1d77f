#pragma once

#include "ablate/study/plan/plan_target.h"

namespace ablate {

// Compiles the programs that `run` would, in an empty folder, and gives the plan their memory.
void plan_memory(Plan& plan, const Study& study, const PlanTarget& target);

}  // namespace ablate
