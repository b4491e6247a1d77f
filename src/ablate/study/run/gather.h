#pragma once

#include "ablate/study/run/run_job.h"

namespace ablate {

// Gives each job's folder its run, if the whole study's folder has that anywhere: under another variant's name, in a
// setting that was renamed, or from before `across` was added or removed.
void gather_runs(const Study& whole, Store& store, const RunJobs& jobs);

}  // namespace ablate
