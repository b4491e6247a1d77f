#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace ablate {

// Lets work on several threads take turns at a memory that cannot hold all of it at once.
class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t bytes) : free_(bytes) {}

  // Waits until `bytes` are free, or nothing else is reserved, and holds them while the result lives. Reservations
  // with the same owner share their bytes.
  [[nodiscard]] std::shared_ptr<const void> reserve(const void* owner, int64_t bytes);

 private:
  struct Reservation {
    int64_t bytes;
    int64_t holders;
  };

  void release(const void* owner);

  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t free_;
  std::map<const void*, Reservation> reservations_;
};

}  // namespace ablate
