#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct UConverter;

namespace ablate {

// Turns a file's bytes into UTF-8, a piece at a time. A byte-order mark settles the encoding. Otherwise it is the one
// given, or else the form of Unicode that ICU finds, or else Windows-1252 with a warning.
class TextDecoder {
 public:
  static constexpr size_t kLookAhead = 1 << 18;

  // `given` is data.encoding. `advice` ends each message.
  TextDecoder(std::string file, std::string given, std::string advice);

  // Converts the first `count` bytes. The rest only help to tell the encoding, and are kLookAhead more unless the file
  // ends sooner. Throws InputError, which quotes nothing of the file.
  std::string decode(std::string_view bytes, size_t count);

  const std::string& encoding() const { return encoding_; }
  const std::string& warning() const { return warning_; }  // empty if there is none

 private:
  using Converter = std::unique_ptr<UConverter, void (*)(UConverter*)>;

  void choose_encoding(std::string_view bytes, size_t count);

  std::string file_;
  std::string given_;
  std::string advice_;
  std::string encoding_ = "UTF-8";
  std::string warning_;
  Converter converter_{nullptr, nullptr};  // none while the text has been ASCII, on which the candidates agree
  bool started_ = false;
  int64_t line_ = 1;
};

// A whole file that someone typed, as UTF-8 with no byte-order mark and with LF between the lines. Logs the warning.
std::string decode_typed_file(std::string_view bytes, const std::string& file);

bool is_utf8(std::string_view bytes);

std::string encode_base64(std::string_view bytes);

}  // namespace ablate
