#pragma once

namespace ablate {

// The CPU plugin allocates a step's scratch memory anew each time. Left to itself, malloc would return it to the kernel
// and fault every page in again. This keeps it, up to a fifth more than the process has ever had in use.
void keep_freed_memory();

}  // namespace ablate
