#pragma once

#include "ablate/base/files.h"

namespace ablate {

// The lowest limit on this process's control group and those above it, in cgroup v1 or v2. `root` stands for "/".
std::optional<int64_t> cgroup_memory_limit(const fs::path& root = "/");

// What this process may use: the least of the physical memory, that limit, `ulimit -m` and `ulimit -v`.
int64_t host_memory_bytes();

}  // namespace ablate
