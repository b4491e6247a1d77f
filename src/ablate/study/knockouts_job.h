#pragma once

#include <set>

#include "ablate/study/study.h"
#include "ablate/study/supervisor.h"

namespace ablate {

// The knockouts that the baseline's finished runs with these seeds still lack.
Jobs knockout_jobs(const Study& study, const std::set<int64_t>& seeds, Store& store);

struct KnockoutPlan {
  std::string name;
  std::string part;
  int64_t sites = 0;
  int64_t examples = 0;
  int64_t seeds_left = 0;
  double flops = 0;  // roughly, of the seeds that are left
};

// It counts the seeds that are still to be trained too.
std::vector<KnockoutPlan> plan_knockouts(const Study& study, const Store& store);

}  // namespace ablate
