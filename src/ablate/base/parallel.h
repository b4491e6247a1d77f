#pragma once

#include <cstdint>
#include <functional>

namespace ablate {

// The cores that this process may use.
int core_count();

// Calls `work` for each index below `count` on up to `threads` threads, and rethrows the lowest index's exception.
// No thread outlives the call, so the process may fork afterwards.
void parallel_for(int64_t count, const std::function<void(int64_t)>& work, int threads = core_count());

}  // namespace ablate
