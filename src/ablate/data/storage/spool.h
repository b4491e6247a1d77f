#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ablate/base/files.h"
#include "ablate/data/config.h"

namespace ablate {

// The bytes of texts, or of tokens, that data.stream lets one split keep in memory.
int64_t memory_allowance(Streaming stream);

// Bytes that are written once and read many times. Past `most_in_memory` they go to a file that has no name, so that
// the kernel frees it however the process ends. It is read, not mapped, and so adds nothing to the resident size.
class Spool {
 public:
  explicit Spool(int64_t most_in_memory = 0) : most_in_memory_(most_in_memory) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  void append(std::string_view bytes);  // throws WriteError

  // These are safe from any thread, and after a fork.
  int64_t size() const { return written_ + std::ssize(tail_); }
  void read(int64_t offset, std::span<char> into) const;
  std::string read(int64_t offset, int64_t count) const;

 private:
  void open();

  int64_t most_in_memory_;
  fs::path folder_;
  int descriptor_ = -1;
  int64_t written_ = 0;
  std::string tail_;  // what comes after the file's bytes
};

}  // namespace ablate
