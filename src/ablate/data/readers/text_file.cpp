#include "ablate/data/readers/text_file.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "ablate/base/error.h"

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

constexpr std::array kOtherFormats = {
    Signature{"\x1F\x8B", "a gzip file; unpack it"},
    Signature{"\x28\xB5\x2F\xFD", "a zstd file; unpack it"},
    Signature{"PK\x03\x04", "a zip archive or an Excel workbook; unpack it or save it as CSV"},
    Signature{"\xD0\xCF\x11\xE0", "an Excel workbook; save it as CSV"},
    Signature{"PAR1\x15", "a Parquet file; save it as CSV or JSON Lines"},
    Signature{"ARROW1\0"sv, "an Arrow file; save it as CSV or JSON Lines"},
    Signature{"\xFF\xFF\xFF\xFF", "an Arrow file; save it as CSV or JSON Lines"},
    Signature{"version https://git-lfs.", "a Git LFS pointer; run git lfs pull"}};

Location end_of(const fs::path& path, std::string_view text) {
  return {path.string(), 1 + std::ranges::count(text, '\n')};
}

std::string convert(std::string bytes, const std::string& encoding, const fs::path& path) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    reject("{}: data.encoding cannot be '{}'; give a name such as utf-8 or windows-1252", path.string(), encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  std::array<char, 65536> block{};
  char* input = bytes.data();
  size_t left = bytes.size();
  while (left > 0) {
    char* output = block.data();
    size_t room = block.size();
    const bool stuck = iconv(opened, &input, &left, &output, &room) == static_cast<size_t>(-1) && errno != E2BIG;
    text.append(block.data(), output);
    if (stuck) reject_at(end_of(path, text), "this line is not {}; set data.encoding or fix the line", encoding);
  }
  return text;
}

// Without a mark, UTF-16 shows as NULs in every other byte of its Latin letters.
const char* unmarked_utf16(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 512);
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

std::string decode(std::string bytes, const std::string& encoding, const fs::path& path,
                   std::vector<std::string>& notes) {
  for (const auto& [start, name] : kByteOrderMarks) {
    if (bytes.starts_with(start)) return convert(std::move(bytes), name, path);
  }
  if (encoding != "auto") return convert(std::move(bytes), encoding, path);
  if (const char* name = unmarked_utf16(bytes)) return convert(std::move(bytes), name, path);

  const Utf8Survey survey = survey_utf8(bytes);
  if (survey.first_fault == std::string_view::npos) return bytes;
  const Location where = end_of(path, std::string_view(bytes).substr(0, survey.first_fault));
  if (survey.has_multibyte) {
    reject_at(where, "this line is not UTF-8, though others are; fix the line or set data.encoding");
  }
  notes.push_back(where.str() + ": not UTF-8, so the file was read as Windows-1252; if it is not, set data.encoding");
  return convert(std::move(bytes), "WINDOWS-1252", path);
}

}  // namespace

std::string read_text_file(const fs::path& path, const std::string& encoding, std::vector<std::string>& notes) {
  std::string bytes = read_file(path);
  for (const auto& [start, what] : kOtherFormats) {
    if (bytes.starts_with(start)) reject("{}: this is {}", path.string(), what);
  }
  std::string text = decode(std::move(bytes), lowercase(encoding), path, notes);
  while (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  if (trim(text).empty()) reject("{}: the file is empty", path.string());
  return text;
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
