#pragma once

#include "ablate/runtime/memory/block_pool.h"

namespace ablate {

// About what the process takes beside its large blocks: the plugin, its compiler and the programs.
constexpr int64_t kProcessBytes = 200'000'000;

// Where the program's malloc takes its large blocks.
BlockPool& large_blocks();

// The CPU plugin allocates a step's scratch memory anew each time. From now on a step gets the pages of the one before.
// A program that keeps glibc's malloc gets that for small steps; a larger one has its pages faulted in each time.
void keep_freed_memory(int64_t devices);

}  // namespace ablate
