#pragma once

#include "ablate/study/plan/plan.h"

// The plan of a study from those of its parts.
namespace ablate {

// It has the sizes and the memory of the first, and the work of all.
Plan plan_of_folds(const std::vector<Plan>& folds);
Plan plan_of_settings(std::vector<Plan> settings);

// The runs, FLOPs and disk of all its variants.
VariantPlan total_work(const Plan& plan);

// With adaptive seeds, a plan counts all that may yet be run. That is nothing, once all that is wanted has been done.
void leave_out_settled_seeds(Plan& plan, const StudyOutcome& outcome);

}  // namespace ablate
