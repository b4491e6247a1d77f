#include "ablate/io/encoding.h"

#include <openssl/evp.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/ustring.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <utility>

#include "ablate/base/error.h"
#include "ablate/base/log.h"

namespace ablate {
namespace {

// ICU knows most names. These are Python's and Notepad's, and its own cp949 and cp950 are IBM's, not Microsoft's.
std::string icu_name(const std::string& typed) {
  static const std::map<std::string, std::string> others = {
      {"utf8sig", "utf8"},     {"utf8bom", "utf8"}, {"utf8withbom", "utf8"}, {"ansi", "windows1252"},
      {"mbcs", "windows1252"}, {"utf16", "auto"},   {"utf32", "auto"},       {"unicode", "auto"},
      {"cp949", "windows949"}, {"cp950", "big5"},   {"ucs2le", "utf16le"},   {"ucs2be", "utf16be"}};
  std::string name = lowercase(typed);
  std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0; });
  if (name.starts_with("win") && parse_integer(name.substr(3))) name.erase(0, 3);
  if (parse_integer(name)) return "windows" + name;
  return others.contains(name) ? others.at(name) : name;
}

// The likeliest whose name starts with `kind`, or null.
const char* unicode_form(std::string_view sample, std::string_view kind) {
  constexpr int32_t kChance = 20;  // what ICU gives UTF-16 for one stray NUL
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), sample.data(), static_cast<int32_t>(sample.size()), &status);
  int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, count)) {
    const char* name = ucsdet_getName(match, &status);
    if (std::string_view(name).starts_with(kind) && ucsdet_getConfidence(match, &status) > kChance) return name;
  }
  return nullptr;
}

}  // namespace

TextDecoder::TextDecoder(std::string file, std::string given, std::string advice)
    : file_(std::move(file)), given_(std::move(given)), advice_(std::move(advice)) {}

void TextDecoder::choose_encoding(std::string_view bytes, size_t count) {
  const std::string_view piece = bytes.substr(0, count);
  const size_t high = std::ranges::find_if(piece, [](unsigned char c) { return c > 127; }) - piece.begin();
  UErrorCode status = U_ZERO_ERROR;
  const char* name = nullptr;
  if (!std::exchange(started_, true)) {
    name = ucnv_detectUnicodeSignature(bytes.data(), static_cast<int32_t>(bytes.size()), nullptr, &status);
    if (name == nullptr && icu_name(given_) != "auto") name = given_.c_str();
    if (name == nullptr && bytes.substr(0, kLookAhead).find('\0') != std::string_view::npos)
      name = unicode_form(bytes.substr(0, kLookAhead), "UTF-");
  }
  if (name == nullptr && high == piece.size()) return;
  if (name == nullptr) name = unicode_form(bytes.substr(high, kLookAhead), "UTF-8");
  if (name == nullptr) {
    name = "Windows-1252";
    warning_ = strf("{}:{}: not UTF-8, so the file was read as {}; if it is not, {}", file_,
                    line_ + std::ranges::count(piece.substr(0, high), '\n'), name, advice_);
  }
  encoding_ = name;
  converter_ = {ucnv_open(icu_name(name).c_str(), &status), ucnv_close};
  if (!converter_) reject("{}: data.encoding cannot be '{}'; give a name such as utf-8 or windows-1252", file_, name);
  ucnv_setToUCallBack(converter_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
}

std::string TextDecoder::decode(std::string_view bytes, size_t count) {
  if (bytes.empty()) return "";
  if (!converter_) choose_encoding(bytes, count);
  const std::string_view piece = bytes.substr(0, count);
  std::string text(converter_ ? "" : piece);
  UErrorCode status = U_ZERO_ERROR;
  std::array<UChar, 1024> pivot{};
  UChar* pivot_start = pivot.data();
  UChar* pivot_end = pivot.data();
  if (converter_) {
    const Converter utf8(ucnv_open("UTF-8", &status), ucnv_close);
    std::array<char, 65536> block{};
    const char* input = piece.data();
    do {
      char* output = block.data();
      status = U_ZERO_ERROR;
      ucnv_convertEx(utf8.get(), converter_.get(), &output, block.data() + block.size(), &input,
                     piece.data() + piece.size(), pivot.data(), &pivot_start, &pivot_end, pivot.data() + pivot.size(),
                     /*reset=*/0, /*flush=*/static_cast<UBool>(count >= bytes.size()), &status);
      text.append(block.data(), output);
    } while (status == U_BUFFER_OVERFLOW_ERROR);
  }
  line_ += std::ranges::count(text, '\n') + std::count(pivot_start, pivot_end, u'\n');
  if (U_FAILURE(status) != 0) reject_at({file_, line_}, "this line is not {}; fix the line, or {}", encoding_, advice_);
  return text;
}

std::string decode_typed_file(std::string_view bytes, const std::string& file) {
  TextDecoder decoder(file, "auto", "save the file as UTF-8");
  const std::string raw = decoder.decode(bytes, bytes.size());
  if (!decoder.warning().empty()) {
    // A command may read the same file several times.
    static std::mutex mutex;
    static std::set<std::string> shown;
    const std::scoped_lock lock(mutex);
    if (shown.insert(decoder.warning()).second) log_warning("{}", decoder.warning());
  }
  std::string text;
  for (size_t i = raw.starts_with("\ufeff") ? 3 : 0; i < raw.size(); ++i) {
    if (raw[i] != '\r' || (raw[i + 1] != '\n' && raw[i + 1] != '\r')) text += raw[i] == '\r' ? '\n' : raw[i];
  }
  return text;
}

bool is_utf8(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), static_cast<int32_t>(bytes.size()), &status);
  return status != U_INVALID_CHAR_FOUND;
}

std::string encode_base64(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

}  // namespace ablate
