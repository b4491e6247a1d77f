// The program's malloc. The CPU plugin makes thousands of small blocks a step, on several threads, in a heap that its
// compiler has left in crumbs; mimalloc is several times quicker at that. Large blocks stay with glibc, where
// runtime/heap.h decides when their pages go back to the kernel.

// A sanitizer brings its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#include <dlfcn.h>
#include <mimalloc.h>

#include <algorithm>
#include <bit>
#include <cerrno>

namespace {

constexpr size_t kLarge = size_t{1} << 20;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void* __libc_realloc(void* block, size_t size);
void __libc_free(void* block);

void* malloc(size_t size) noexcept { return size < kLarge ? mi_malloc(size) : __libc_malloc(size); }

void* calloc(size_t count, size_t size) noexcept {
  return count < kLarge && size < kLarge && count * size < kLarge ? mi_calloc(count, size) : __libc_calloc(count, size);
}

void* memalign(size_t alignment, size_t size) noexcept {
  const bool small = std::max(alignment, size) < kLarge && std::has_single_bit(alignment);
  return small ? mi_malloc_aligned(size, alignment) : __libc_memalign(alignment, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) return EINVAL;
  void* const made = memalign(alignment, size);
  if (made == nullptr) return ENOMEM;
  *block = made;
  return 0;
}

void free(void* block) noexcept { mi_is_in_heap_region(block) ? mi_free(block) : __libc_free(block); }

void* realloc(void* block, size_t size) noexcept {
  if (block == nullptr) return malloc(size);
  return mi_is_in_heap_region(block) ? mi_realloc(block, size) : __libc_realloc(block, size);
}

size_t malloc_usable_size(void* block) noexcept {
  if (mi_is_in_heap_region(block)) return mi_usable_size(block);
  static const auto kOfGlibc = reinterpret_cast<size_t (*)(void*)>(::dlsym(RTLD_NEXT, "malloc_usable_size"));
  return kOfGlibc(block);
}

int malloc_trim(size_t spare) noexcept {
  mi_collect(true);
  static const auto kOfGlibc = reinterpret_cast<int (*)(size_t)>(::dlsym(RTLD_NEXT, "malloc_trim"));
  return kOfGlibc(spare);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#endif
