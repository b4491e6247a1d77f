#pragma once

#include "ablate/study/run/runner.h"

namespace ablate {

// Reads --shard: I/N, or `auto` or `auto/N` for this task's place in a Slurm array or a Kubernetes indexed job.
// Throws InputError.
Share read_shard(const std::string& text);

}  // namespace ablate
