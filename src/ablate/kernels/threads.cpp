#include "ablate/kernels/threads.h"

#include <pmmintrin.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <thread>

namespace ablate {
namespace {

struct SharedTasks {
  // A helper that comes late finds nothing left, and does not touch `task`, which may be gone.
  void work() {
    // As in XLA's own loops: denormal numbers are slow, and all threads must treat them alike.
    const unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    for (int64_t index = next++; index < count; index = next++) {
      try {
        (*task)(index);
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
      ++done;
    }
    _mm_setcsr(mode);
  }

  const std::function<void(int64_t)>* task;
  int64_t count;
  std::atomic<int64_t> next = 0;
  std::atomic<int64_t> done = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
};

}  // namespace

void Threads::for_each(int64_t count, const std::function<void(int64_t)>& task) const {
  const auto tasks = std::make_shared<SharedTasks>(&task, count);
  for (int64_t i = 0; i < std::min(helpers_, count - 1); ++i) schedule_([tasks] { tasks->work(); });
  tasks->work();
  while (tasks->done < count) std::this_thread::yield();
  if (tasks->failure) std::rethrow_exception(tasks->failure);
}

RowRuns::RowRuns(int64_t rows, int64_t width) : rows_(rows) {
  constexpr int64_t kLeastElements = 50'000;
  constexpr int64_t kMostRuns = 32;
  count_ = std::max<int64_t>(1, std::min({rows * width / kLeastElements, rows, kMostRuns}));
}

}  // namespace ablate
