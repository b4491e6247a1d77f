#include "ablate/runtime/heap.h"

#include <malloc.h>

namespace ablate {

BlockPool& large_blocks() {
  // Blocks are still freed after the destructors of statics have run.
  static auto* const kPool = new BlockPool(size_t{64} << 20);
  return *kPool;
}

void keep_freed_memory() {
  large_blocks().keep_peak();
  // In glibc's heap, small blocks settle in the freed scratch, which is then too short for the next step. That wastes
  // up to sixteen steps' worth, so only what is small enough to waste may lie there.
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
  ::mallopt(M_ARENA_MAX, 1);
}

}  // namespace ablate
