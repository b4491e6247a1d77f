#include "ablate/runtime/memory/heap.h"

#include <malloc.h>

#include <algorithm>

#include "ablate/runtime/memory/host_memory.h"

namespace ablate {

BlockPool& large_blocks() {
  // Blocks are still freed after the destructors of statics have run.
  static auto* const kPool = new BlockPool(size_t{64} << 20);
  return *kPool;
}

void keep_freed_memory(int64_t devices) {
  large_blocks().keep_peak();
  // The plugin frees a step's scratch after it gives the results, so on a busy machine the next step may ask first.
  // Runs side by side would wait for each other's steps, so they do only near the limit.
  const auto limit = static_cast<size_t>(std::max<int64_t>(0, host_memory_bytes() - kProcessBytes));
  large_blocks().await_blocks({size_t{256} << 20, std::chrono::milliseconds(500), limit, devices <= 1});
  // In glibc's heap, small blocks settle in the freed scratch, which is then too short for the next step. That wastes
  // up to sixteen steps' worth, so only what is small enough to waste may lie there.
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
  ::mallopt(M_ARENA_MAX, 1);
}

}  // namespace ablate
