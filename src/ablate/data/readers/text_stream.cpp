#include "ablate/data/readers/text_stream.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "ablate/data/readers/limits.h"

namespace ablate {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

struct Signature {
  std::string_view start;
  const char* name;
};

// UTF-32LE's mark begins with UTF-16LE's, so it comes first.
constexpr std::array kByteOrderMarks = {Signature{"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                        Signature{"\0\0\xFE\xFF"sv, "UTF-32BE"}, Signature{"\xFF\xFE", "UTF-16LE"},
                                        Signature{"\xFE\xFF", "UTF-16BE"}, Signature{kUtf8Mark, "UTF-8"}};

// Without a mark, UTF-16 shows as NULs in every other byte of its Latin letters.
const char* unmarked_utf16(std::string_view start) {
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < start.size(); ++i) zeros[i % 2] += start[i] == '\0' ? 1 : 0;
  if (std::max(zeros[0], zeros[1]) * 8 <= start.size()) return nullptr;
  if (zeros[1] > 4 * zeros[0]) return "UTF-16LE";
  return zeros[0] > 4 * zeros[1] ? "UTF-16BE" : nullptr;
}

struct Utf8Survey {
  size_t first_fault = std::string_view::npos;
  bool has_multibyte = false;
};

Utf8Survey survey_utf8(std::string_view bytes) {
  Utf8Survey survey;
  const auto* data = reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (data[i] < 0x80) continue;
    utf8proc_int32_t point = 0;
    const auto length = utf8proc_iterate(data + i, static_cast<utf8proc_ssize_t>(bytes.size() - i), &point);
    if (length > 0) {
      survey.has_multibyte = true;
      i += length - 1;
    } else {
      survey.first_fault = std::min(survey.first_fault, i);
    }
  }
  return survey;
}

// The size without a last character that may go on in the next piece.
size_t whole_characters(std::string_view bytes) {
  for (size_t back = 1; back <= std::min<size_t>(3, bytes.size()); ++back) {
    const auto byte = static_cast<uint8_t>(bytes[bytes.size() - back]);
    if (byte < 0x80) break;
    if (byte >= 0xC0) return bytes.size() - back;
  }
  return bytes.size();
}

}  // namespace

TextStream::TextStream(ByteStream& bytes, const TableOptions& options, std::vector<std::string>& notes)
    : bytes_(bytes), notes_(notes), piece_bytes_(options.piece_bytes) {
  choose_encoding(options.encoding);
  do {
    extend(1);
    while (text().starts_with(kUtf8Mark)) skip(kUtf8Mark.size());
  } while (trim(text()).empty() && !complete_);
  if (trim(text()).empty()) reject("{}: the file is empty", bytes_.name());
}

void TextStream::choose_encoding(const std::string& given) {
  const std::string_view start = bytes_.peek(512);
  const auto* mark =
      std::ranges::find_if(kByteOrderMarks, [&](const Signature& each) { return start.starts_with(each.start); });
  if (mark != kByteOrderMarks.end()) {
    convert_from(mark->name);
  } else if (lowercase(given) != "auto") {
    convert_from(given);
  } else if (const char* name = unmarked_utf16(start)) {
    convert_from(name);
  } else {
    guessing_ = true;
  }
}

void TextStream::convert_from(const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    reject("{}: data.encoding cannot be '{}'; give a name such as utf-8 or windows-1252", bytes_.name(), encoding);
  }
  converter_ = {opened, iconv_close};
  encoding_ = encoding;
}

Location TextStream::end_of(std::string_view piece) const {
  return {bytes_.name(), 1 + line_breaks_ + std::ranges::count(piece, '\n')};
}

// Until a byte above 127 turns up, the two encodings agree.
void TextStream::guess_encoding() {
  const Utf8Survey survey = survey_utf8(undecoded_);
  has_multibyte_ |= survey.has_multibyte;
  if (!converter_ && survey.first_fault != std::string_view::npos) {
    first_fault_ = end_of(std::string_view(undecoded_).substr(0, survey.first_fault));
    convert_from("Windows-1252");
    notes_.push_back(first_fault_.str() +
                     ": not UTF-8, so the file was read as Windows-1252; if it is not, set data.encoding");
  }
  if (converter_ && has_multibyte_) {
    reject_at(first_fault_, "this line is not UTF-8, though others are; fix the line or set data.encoding");
  }
}

void TextStream::convert() {
  const size_t before = text_.size();
  std::array<char, 65536> block{};
  char* input = undecoded_.data();
  size_t left = undecoded_.size();
  for (int fault = E2BIG; left > 0 && fault == E2BIG;) {
    char* output = block.data();
    size_t room = block.size();
    fault = iconv(converter_.get(), &input, &left, &output, &room) == static_cast<size_t>(-1) ? errno : 0;
    text_.append(block.data(), output);
    if (fault == EILSEQ || (fault == EINVAL && complete_)) {
      reject_at(end_of(std::string_view(text_).substr(before)),
                "this line is not {}; set data.encoding or fix the line", encoding_);
    }
  }
  undecoded_.erase(0, undecoded_.size() - left);
}

void TextStream::extend(int64_t line) {
  text_.erase(0, std::exchange(skipped_, 0));
  if (text_.size() > kLongestRow) {
    reject_at({bytes_.name(), line}, "this row is longer than {}; close its quote or bracket, or split it",
              human_bytes(kLongestRow));
  }
  undecoded_ += bytes_.read(piece_bytes_);
  complete_ = bytes_.at_end();
  std::string later;
  if (guessing_ && !complete_) {
    later = undecoded_.substr(whole_characters(undecoded_));
    undecoded_.resize(undecoded_.size() - later.size());
  }
  if (guessing_) guess_encoding();
  const size_t before = text_.size();
  if (converter_) {
    convert();
  } else {
    text_ += undecoded_;
    undecoded_.clear();
  }
  undecoded_ += later;
  line_breaks_ += std::ranges::count(std::string_view(text_).substr(before), '\n');
}

bool has_only_crlf(std::string_view text) {
  for (size_t i = text.find('\n'); i != std::string_view::npos; i = text.find('\n', i + 1)) {
    if (i == 0 || text[i - 1] != '\r') return false;
  }
  return text.find('\n') != std::string_view::npos;
}

std::string crlf_to_lf(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (size_t end = text.find("\r\n"); end != std::string_view::npos; end = text.find("\r\n")) {
    plain += text.substr(0, end);
    text.remove_prefix(end + 1);
  }
  plain += text;
  return plain;
}

}  // namespace ablate
