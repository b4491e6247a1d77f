#include "ablate/runtime/heap.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <thread>

#include "ablate/runtime/hardware.h"

namespace ablate {
namespace {

// Without mapped files, which the kernel can drop by itself.
int64_t own_resident_bytes() {
  int64_t size = 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> of_files;
  return (resident - of_files) * ::sysconf(_SC_PAGESIZE);
}

// One small allocation in the freed scratch makes it too short for the next step, which then takes as much again. That
// happens within a step, so only another thread can give the old pages back in time.
[[noreturn]] void return_stale_pages() {
  // Faulting pages in again slows a step, so it is not done while memory is plentiful.
  const int64_t plenty = std::min<int64_t>(8'000'000'000, host_memory_bytes() / 3);
  for (int64_t most_in_use = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    if (own_resident_bytes() <= std::max(plenty, most_in_use + most_in_use / 5)) continue;
    ::malloc_trim(0);
    most_in_use = std::max(most_in_use, own_resident_bytes());
  }
}

}  // namespace

void share_one_heap() { ::mallopt(M_ARENA_MAX, 1); }

void keep_freed_memory() {
  static std::once_flag once;
  std::call_once(once, [] {
    share_one_heap();
    ::mallopt(M_MMAP_MAX, 0);
    ::mallopt(M_TRIM_THRESHOLD, -1);
    std::thread(return_stale_pages).detach();
  });
}

}  // namespace ablate
