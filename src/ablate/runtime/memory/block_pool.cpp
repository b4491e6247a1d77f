#include "ablate/runtime/memory/block_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace ablate {

BlockPool::~BlockPool() { trim_to(0); }

void BlockPool::keep_peak() {
  const std::scoped_lock lock(mutex_);
  keeps_peak_ = true;
}

void BlockPool::await_blocks(const Waiting& waiting) {
  const std::scoped_lock lock(mutex_);
  waiting_ = waiting;
}

void* BlockPool::allocate(size_t size, bool zeroed) {
  if (size == 0 || size > PTRDIFF_MAX) return nullptr;
  size = (size + kPage - 1) / kPage * kPage;
  std::unique_lock lock(mutex_);
  if (size >= waiting_.size) released_.wait_for(lock, waiting_.patience, [&] { return !should_wait(size); });
  char* const reused = reuse(size);
  char* const block = reused != nullptr ? reused : map(size);
  if (block == nullptr) return nullptr;
  used_[block] = size;
  in_use_ += size;
  if (keeps_peak_) peak_ = std::max(peak_, in_use_);
  lock.unlock();
  if (zeroed && reused != nullptr) std::memset(block, 0, size);
  return block;
}

bool BlockPool::release(void* block) {
  const std::scoped_lock lock(mutex_);
  const auto entry = used_.extract(static_cast<char*>(block));
  if (entry.empty()) return false;
  char* start = entry.key();
  size_t size = entry.mapped();
  in_use_ -= size;
  if (const auto after = free_.find(start + size); after != free_.end()) {
    size += after->second;
    remove_free(after->first, after->second);
  }
  if (auto before = free_.lower_bound(start); before != free_.begin()) {
    if (const auto [first, length] = *--before; first + length == start) {
      remove_free(first, length);
      start = first;
      size += length;
    }
  }
  add_free(start, size);
  trim_to(most_kept(in_use_));
  released_.notify_all();
  return true;
}

size_t BlockPool::size_of(void* block) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = used_.find(static_cast<char*>(block));
  return entry == used_.end() ? 0 : entry->second;
}

size_t BlockPool::held() const {
  const std::scoped_lock lock(mutex_);
  return in_use_ + kept_;
}

bool BlockPool::should_wait(size_t size) const {
  const auto takes_most = [&](const auto& block) {
    return block.second >= waiting_.size && 2 * block.second > in_use_;
  };
  return in_use_ + size > peak_ + spare_ &&
         (in_use_ + size > waiting_.limit || (waiting_.one_user && std::ranges::any_of(used_, takes_most)));
}

// The tightest fit, so that a step's results leave its scratch whole.
char* BlockPool::reuse(size_t size) {
  const auto fit = free_by_size_.lower_bound({size, nullptr});
  if (fit == free_by_size_.end()) return nullptr;
  const auto [length, start] = *fit;
  remove_free(start, length);
  if (length > size) add_free(start + size, length - size);
  return start;
}

char* BlockPool::map(size_t size) {
  trim_to(most_kept(in_use_ + size));
  void* const pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  ::madvise(pages, size, MADV_HUGEPAGE);
  return static_cast<char*>(pages);
}

void BlockPool::add_free(char* start, size_t size) {
  free_[start] = size;
  free_by_size_.emplace(size, start);
  kept_ += size;
}

void BlockPool::remove_free(char* start, size_t size) {
  free_.erase(start);
  free_by_size_.erase({size, start});
  kept_ -= size;
}

// Whole ranges, the longest first: that is the scratch which a larger one has replaced, and a stump would serve
// nothing.
void BlockPool::trim_to(size_t bytes) {
  while (kept_ > bytes) {
    const auto [size, start] = *free_by_size_.rbegin();
    remove_free(start, size);
    ::munmap(start, size);
  }
}

size_t BlockPool::most_kept(size_t in_use) const { return spare_ + std::max(peak_, in_use) - in_use; }

}  // namespace ablate
