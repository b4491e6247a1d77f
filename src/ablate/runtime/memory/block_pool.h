#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>

namespace ablate {

// Large blocks, straight from the kernel. The pages of a freed block serve later blocks of any size, and no small block
// ever lies between them. Safe to use from several threads.
class BlockPool {
 public:
  static constexpr size_t kPage = 4096;

  // At least `spare` bytes of freed pages may be kept.
  explicit BlockPool(size_t spare) : spare_(spare) {}
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool();

  // From now on it holds up to `spare` more than the most that is in use at once. So work that repeats takes no new
  // page, and the process is still no larger than at its peak.
  void keep_peak();
  // From now on, a block of at least `size` that would need new pages first waits a while for another to be freed: if
  // it would take the pool past `limit`, or if, with `one_user`, such a block already takes most of what is in use.
  struct Waiting {
    size_t size = SIZE_MAX;
    std::chrono::milliseconds patience{};
    size_t limit = SIZE_MAX;
    bool one_user = true;
  };
  void await_blocks(const Waiting& waiting);

  // Aligned to a page. Null when the kernel refuses.
  void* allocate(size_t size, bool zeroed = false);
  // False for a block that is not the pool's.
  bool release(void* block);
  // 0 for a block that is not the pool's.
  size_t size_of(void* block) const;
  // In use or kept.
  size_t held() const;

 private:
  // These need the lock.
  bool should_wait(size_t size) const;
  char* reuse(size_t size);
  char* map(size_t size);
  void add_free(char* start, size_t size);
  void remove_free(char* start, size_t size);
  void trim_to(size_t bytes);
  size_t most_kept(size_t in_use) const;

  mutable std::mutex mutex_;
  std::condition_variable released_;
  Waiting waiting_;
  size_t spare_;
  bool keeps_peak_ = false;
  size_t in_use_ = 0;
  size_t peak_ = 0;
  size_t kept_ = 0;
  std::map<char*, size_t> used_;
  std::map<char*, size_t> free_;  // neighbours are merged
  std::set<std::pair<size_t, char*>> free_by_size_;
};

}  // namespace ablate
