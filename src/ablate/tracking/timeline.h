#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "ablate/io/store.h"

namespace ablate {

// Named stretches of time on the host, from any thread.
class Timeline {
 public:
  struct Total {
    std::string name;
    int64_t count = 0;
    double seconds = 0;
  };

  // The times are those of monotonic_seconds.
  void add(const std::string& name, double begin, double end);
  // In order of first use.
  std::vector<Total> totals() const;
  // The first million stretches, in XProf's format: a serialized XSpace.
  std::string trace() const;

 private:
  struct Span {
    size_t name;  // in totals_
    double begin;
    double end;
  };

  mutable std::mutex mutex_;
  std::vector<Total> totals_;
  std::map<std::string, size_t> names_;
  std::map<std::thread::id, std::vector<Span>> spans_;
  int64_t span_count_ = 0;
};

// Puts an XSpace where `xprof --logdir FOLDER` and TensorBoard look for it, and gives its key.
std::string write_trace(Store& store, const std::string& folder, std::string_view trace);

}  // namespace ablate
