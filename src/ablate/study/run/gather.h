#pragma once

#include <set>

#include "ablate/study/run/run_job.h"

namespace ablate {

// A setting's folder within the whole study's, with a final slash; "" without settings.
std::string home_of(const Study& study);
std::set<std::string> homes_of(const Study& whole);
// Whether another setting may take the run in `folder`.
bool may_leave_home(const std::set<std::string>& homes, const std::string& folder);

// Gives each job's folder its run, if the whole study's folder has that anywhere: under another variant's name, in a
// setting that was renamed, or from before `across` was added or removed.
void gather_runs(const Study& whole, Store& store, const RunJobs& jobs);

}  // namespace ablate
