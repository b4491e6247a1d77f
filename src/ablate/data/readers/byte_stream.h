#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "ablate/io/locate.h"

namespace ablate {

// A file or a pipe from start to end, unpacked if it is gzip or zstd. Throws InputError.
class ByteStream {
 public:
  class Source;

  explicit ByteStream(const DataFile& file);
  ~ByteStream();

  // Fewer than `count` only at the end. The view lasts until the next call.
  std::string_view peek(size_t count);
  std::string_view read(size_t count);
  bool at_end() { return peek(1).empty(); }

  const std::string& name() const { return name_; }
  int64_t position() const { return position_; }
  std::string_view compression() const { return compression_; }  // gzip, zstd or empty

 private:
  std::string name_;
  std::string_view compression_;
  std::unique_ptr<Source> source_;
  std::string buffer_;
  size_t start_ = 0;
  int64_t position_ = 0;
};

}  // namespace ablate
