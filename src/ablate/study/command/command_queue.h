#pragma once

#include "ablate/study/run/run_job.h"
#include "ablate/study/run/run_options.h"

namespace ablate {

// Runs these jobs of commands, one on each device at a time. While no run has scored, it stops and throws after one
// that left no usable scores, or after many that crashed alike. Later, only the runs of a variant that gives none are
// left.
void run_commands(const RunJobs& jobs, const RunOptions& options);

}  // namespace ablate
