#pragma once

#include <set>

#include "ablate/study/study.h"
#include "ablate/study/supervisor.h"

namespace ablate {

// The knockouts that the baseline's finished runs with these seeds still lack.
Jobs knockout_jobs(const Study& study, const std::set<int64_t>& seeds, Store& store);

}  // namespace ablate
