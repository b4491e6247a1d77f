#pragma once

namespace ablate {

// The CPU plugin allocates a step's scratch memory anew each time. Left to itself, malloc would return it to the kernel
// and fault every page in again. This keeps it; but a large process keeps at most a fifth more than it has ever used.
void keep_freed_memory();

}  // namespace ablate
