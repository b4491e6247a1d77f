#pragma once

namespace ablate {

// The CPU plugin allocates a step's scratch memory anew each time. Left to itself, malloc would return it to the kernel
// and fault every page in again. This keeps it; but a large process keeps at most a fifth more than it has ever used.
void keep_freed_memory();

// The half of that which must come before the process starts its first thread. Each thread would get a heap of its own,
// the plugin's threads would inherit those, and such a heap maps and unmaps every block above 64 MB.
void share_one_heap();

}  // namespace ablate
