// The program's malloc. The CPU plugin makes thousands of small blocks a step, on several threads, in a heap that its
// compiler has left in crumbs; mimalloc is several times quicker at that than glibc. Large blocks come from the pool of
// runtime/memory/heap.h, and glibc is left with what neither can align.

// A sanitizer brings its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#include <dlfcn.h>
#include <mimalloc.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "ablate/runtime/memory/heap.h"

namespace {

using ablate::BlockPool;
using ablate::large_blocks;

constexpr size_t kLarge = size_t{1} << 20;

void* large_block(size_t size, bool zeroed = false) {
  void* const block = large_blocks().allocate(size, zeroed);
  if (block == nullptr) errno = ENOMEM;
  return block;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* block);

void* malloc(size_t size) noexcept { return size < kLarge ? mi_malloc(size) : large_block(size); }

void* calloc(size_t count, size_t size) noexcept {
  size_t total = 0;
  if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
  return total < kLarge ? mi_zalloc(total) : large_block(total, true);
}

void* memalign(size_t alignment, size_t size) noexcept {
  if (std::max(alignment, size) < kLarge && std::has_single_bit(alignment)) return mi_malloc_aligned(size, alignment);
  return size >= kLarge && alignment <= BlockPool::kPage ? large_block(size) : __libc_memalign(alignment, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) return EINVAL;
  void* const made = memalign(alignment, size);
  if (made == nullptr) return ENOMEM;
  *block = made;
  return 0;
}

void free(void* block) noexcept {
  if (block == nullptr || mi_is_in_heap_region(block)) return mi_free(block);
  if (!large_blocks().release(block)) __libc_free(block);
}

size_t malloc_usable_size(void* block) noexcept {
  if (block == nullptr || mi_is_in_heap_region(block)) return mi_usable_size(block);
  if (const size_t size = large_blocks().size_of(block); size > 0) return size;
  static const auto kOfGlibc = reinterpret_cast<size_t (*)(void*)>(::dlsym(RTLD_NEXT, "malloc_usable_size"));
  return kOfGlibc(block);
}

void* realloc(void* block, size_t size) noexcept {
  if (block == nullptr) return malloc(size);
  if (mi_is_in_heap_region(block)) return mi_realloc(block, size);
  const size_t held = malloc_usable_size(block);
  if (size <= held && size >= held / 2) return block;
  void* const moved = malloc(size);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, std::min(held, size));
  free(block);
  return moved;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#endif
