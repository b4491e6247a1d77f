#pragma once

#include "ablate/study/run/run_job.h"
#include "ablate/study/run/run_options.h"

namespace ablate {

// Runs these jobs of commands, one on each device at a time. After a run has left no usable scores, those that are like
// it do not begin: all, if no run has scored yet, or else its variant's, if none of those has. Throws InputError for
// the first case.
void run_commands(const RunJobs& jobs, const RunOptions& options);

}  // namespace ablate
