#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/data/readers/byte_stream.h"
#include "ablate/data/table.h"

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

  const std::string& encoding() const { return encoding_; }

 private:
  void choose_encoding(const std::string& given);
  void convert_from(const std::string& encoding);
  void guess_encoding();
  void convert();
  Location end_of(std::string_view piece) const;

  ByteStream& bytes_;
  std::vector<std::string>& notes_;
  size_t piece_bytes_;
  std::string encoding_ = "UTF-8";
  std::unique_ptr<void, int (*)(void*)> converter_{nullptr, nullptr};
  bool guessing_ = false;  // between UTF-8 and Windows-1252
  bool has_multibyte_ = false;
  Location first_fault_;
  std::string undecoded_;
  std::string text_;
  size_t skipped_ = 0;
  int64_t line_breaks_ = 0;  // in the earlier pieces
  bool complete_ = false;
};

// Whether the text has line breaks and all of them are CRLF.
bool has_only_crlf(std::string_view text);
std::string crlf_to_lf(std::string_view text);

}  // namespace ablate
