#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/data/readers/byte_stream.h"
#include "ablate/data/table.h"
#include "ablate/io/encoding.h"

namespace ablate {

// A file as UTF-8 without a byte-order mark, a piece at a time. A guess at the encoding adds a note.
class TextStream {
 public:
  // Reads up to the first piece that is not blank.
  TextStream(ByteStream& bytes, const TableOptions& options, std::vector<std::string>& notes);

  // What has been read and not yet skipped. It ends with a whole character.
  std::string_view text() const { return std::string_view(text_).substr(skipped_); }
  void skip(size_t count) { skipped_ += count; }
  // Whether text() reaches the end of the file.
  bool complete() const { return complete_; }
  // Adds the next piece. `line` is where text() starts, for the error if it is too long to be the start of one row.
  void extend(int64_t line);

  const std::string& name() const { return bytes_.name(); }
  const std::string& encoding() const { return decoding_.encoding; }

 private:
  ByteStream& bytes_;
  std::vector<std::string>& notes_;
  size_t piece_bytes_;
  Decoding decoding_;
  std::string text_;
  size_t skipped_ = 0;
  bool complete_ = false;
};

// Whether the text has line breaks and all of them are CRLF.
bool has_only_crlf(std::string_view text);
std::string crlf_to_lf(std::string_view text);

}  // namespace ablate
