#include "ablate/data/storage/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <limits>

namespace ablate {

int64_t memory_allowance(Streaming stream) {
  constexpr int64_t kUsual = 64'000'000;
  if (stream == Streaming::kAuto) return kUsual;
  return stream == Streaming::kAlways ? 0 : std::numeric_limits<int64_t>::max();
}

Spool::~Spool() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

// The cache comes first, since /tmp is often small or in memory.
void Spool::open() {
  std::error_code ignored;
  for (const fs::path& folder : {cache_directory() / "data", fs::temp_directory_path(ignored)}) {
    folder_ = folder;
    fs::create_directories(folder, ignored);
    std::string name = (folder / "ablate-spool-XXXXXX").string();
    descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ < 0) continue;
    ::unlink(name.c_str());
    return;
  }
  throw_write_error(cache_directory() / "data", errno);
}

void Spool::append(std::string_view bytes) {
  constexpr int64_t kSmallestWrite = 1 << 20;
  tail_ += bytes;
  if (std::ssize(tail_) <= (descriptor_ < 0 ? most_in_memory_ : kSmallestWrite)) return;
  if (descriptor_ < 0) open();
  write_all(descriptor_, tail_, folder_);
  written_ += std::ssize(tail_);
  std::string().swap(tail_);
}

void Spool::read(int64_t offset, std::span<char> into) const {
  if (offset + std::ssize(into) > size()) fail("a read goes past the end of the data on disk");
  while (!into.empty() && offset < written_) {
    const ssize_t count = ::pread(descriptor_, into.data(), std::min(std::ssize(into), written_ - offset), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail("{}: cannot read back the data that was put there; check the disk", folder_.string());
    into = into.subspan(count);
    offset += count;
  }
  if (!into.empty()) tail_.copy(into.data(), into.size(), offset - written_);
}

std::string Spool::read(int64_t offset, int64_t count) const {
  std::string bytes(count, '\0');
  read(offset, bytes);
  return bytes;
}

}  // namespace ablate
