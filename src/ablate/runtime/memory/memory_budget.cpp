#include "ablate/runtime/memory/memory_budget.h"

namespace ablate {

std::shared_ptr<const void> MemoryBudget::reserve(const void* owner, int64_t bytes) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return bytes <= free_ || reservations_.empty() || reservations_.contains(owner); });
  if (reservations_.try_emplace(owner, Reservation{bytes, 0}).first->second.holders++ == 0) free_ -= bytes;
  lock.unlock();
  changed_.notify_all();
  return {owner, [this](const void* finished) { release(finished); }};
}

void MemoryBudget::release(const void* owner) {
  const std::scoped_lock lock(mutex_);
  Reservation& reservation = reservations_.at(owner);
  if (--reservation.holders > 0) return;
  free_ += reservation.bytes;
  reservations_.erase(owner);
  changed_.notify_all();
}

}  // namespace ablate
