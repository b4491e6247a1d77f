#pragma once

#include <cstdint>
#include <functional>

namespace ablate {

// The threads that a kernel may use: its own, and helpers from XLA's pool, which a second pool would fight.
// A kernel orders its sums by shapes alone, and each task writes its own part, so no bit depends on who does what.
class Threads {
 public:
  using Schedule = std::function<void(std::function<void()>)>;

  explicit Threads(int64_t helpers = 0, Schedule schedule = {}) : helpers_(helpers), schedule_(std::move(schedule)) {}

  int64_t count() const { return helpers_ + 1; }
  // It never waits for a helper to start, so a busy pool cannot deadlock it.
  void for_each(int64_t count, const std::function<void(int64_t)>& task) const;

 private:
  int64_t helpers_;
  Schedule schedule_;
};

// Equal runs of rows, each worth handing to a thread.
class RowRuns {
 public:
  RowRuns(int64_t rows, int64_t width);

  int64_t count() const { return count_; }
  int64_t begin(int64_t run) const { return rows_ * run / count_; }
  int64_t size(int64_t run) const { return begin(run + 1) - begin(run); }

 private:
  int64_t rows_;
  int64_t count_;
};

}  // namespace ablate
