#include "ablate/data/tokenizer/unicode.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/uniset.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <limits>

#include "ablate/base/error.h"

namespace ablate {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

bool existed_in(int version, char32_t c) {
  std::array<uint8_t, U_MAX_VERSION_LENGTH> age{};
  u_charAge(static_cast<UChar32>(c), age.data());
  return age[0] <= version;
}

// Callers list the few characters whose category has changed since that version.
bool had_category(int version, uint32_t categories, char32_t c) {
  return (U_GET_GC_MASK(static_cast<UChar32>(c)) & categories) != 0 && existed_in(version, c);
}

void check_icu(UErrorCode status) {
  if (U_FAILURE(status) != 0) fail("Unicode normalization failed: {}", u_errorName(status));
}

const icu::UnicodeSet& unicode_9() {
  static const icu::UnicodeSet characters = [] {
    UErrorCode status = U_ZERO_ERROR;
    icu::UnicodeSet set(u"[:age=9.0:]", status);
    check_icu(status);
    set.freeze();
    return set;
  }();
  return characters;
}

// The length of the longest start of a valid sequence at `at`, which is at least 1, and whether that is all of it.
std::pair<size_t, bool> measure_sequence(std::string_view text, size_t at) {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(text.data() + at);
  const auto available = static_cast<int32_t>(std::min<size_t>(text.size() - at, U8_MAX_LENGTH));
  int32_t length = 0;
  UChar32 c = 0;
  U8_NEXT(bytes, length, available, c);  // NOLINT: the macro is ICU's
  return {length, c >= 0};
}

constexpr std::array<char32_t, 256> kByteSpellings = [] {
  std::array<char32_t, 256> spellings{};
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte >= '!' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD);
    spellings[byte] = printable ? byte : spare++;
  }
  return spellings;
}();

}  // namespace

char32_t previous_character(std::string_view text, size_t& at) {
  --at;
  while (is_continuation_byte(text[at])) --at;
  size_t start = at;
  return next_character(text, start);
}

void append_character(std::string& text, char32_t c) {
  if (c < 0x80) {
    text.push_back(static_cast<char>(c));
    return;
  }
  std::array<uint8_t, U8_MAX_LENGTH> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<int32_t>(c), bytes.data()));
}

std::string character_text(char32_t c) {
  std::string text;
  append_character(text, c);
  return text;
}

std::string_view repair_utf8(std::string_view text, std::string& storage) {
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    if (static_cast<unsigned char>(text[at]) < 0x80) {
      ++at;
      continue;
    }
    const auto [length, valid] = measure_sequence(text, at);
    if (!valid) {
      if (copied == 0) storage.clear();
      storage.append(text.substr(copied, at - copied)).append("\uFFFD");
      copied = at + length;
    }
    at += length;
  }
  return copied == 0 ? text : storage.append(text.substr(copied));
}

size_t grapheme_end(std::string_view text, size_t at) {
  int32_t state = 0;
  char32_t last = next_character(text, at);
  while (at < text.size()) {
    size_t after = at;
    const char32_t c = next_character(text, after);
    if (last < 0x80 && c < 0x80 && last != '\r') break;
    if (utf8proc_grapheme_break_stateful(static_cast<int32_t>(last), static_cast<int32_t>(c), &state)) break;
    last = c;
    at = after;
  }
  return at;
}

bool is_white_space(char32_t c) {
  return c < 0x80 ? c == ' ' || (c >= '\t' && c <= '\r') : u_isUWhiteSpace(static_cast<UChar32>(c)) != 0;
}

bool is_control_character(char32_t c) {
  return c < 0x80 ? c < ' ' || c == 0x7F : had_category(8, U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK, c);
}

bool is_punctuation(char32_t c) {
  if (c < 0x80) return (c > ' ' && c < '0') || (c > '9' && c < 'A') || (c > 'Z' && c < 'a') || (c > 'z' && c < 0x7F);
  return c == 0x166D || c == 0x111C9 || had_category(8, U_GC_P_MASK, c);
}

bool is_nonspacing_mark(char32_t c) {
  if (c < 0x80 || c == 0x1885 || c == 0x1886 || c == 0xA9BD || c == 0x111C9) return false;
  return c == 0x1734 || c == 0x1171E || had_category(8, U_GC_MN_MASK, c);
}

bool is_combining_mark(char32_t c) {
  return c == 0x1CF2 || c == 0x1CF3 || (c != 0x111C9 && had_category(9, U_GC_M_MASK, c));
}

bool is_numeric(char32_t c) { return c < 0x80 ? c >= '0' && c <= '9' : had_category(17, U_GC_N_MASK, c); }

bool is_word_character(char32_t c) {
  return c == 0x200C || c == 0x200D || had_category(16, U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK, c) ||
         (u_isUAlphabetic(static_cast<UChar32>(c)) != 0 && existed_in(16, c));
}

void normalize_unicode(std::string& text, NormalForm form) {
  if (is_ascii(text)) return;
  if (text.size() > std::numeric_limits<int32_t>::max()) reject("a text is longer than 2 GB; split it into rows");
  const bool compatible = form == NormalForm::kNfkc || form == NormalForm::kNfkd;
  const bool composed = form == NormalForm::kNfc || form == NormalForm::kNfkc;
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* const newest = icu::Normalizer2::getInstance(
      nullptr, compatible ? "nfkc" : "nfc", composed ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, status);
  check_icu(status);
  std::string result;
  icu::StringByteSink<std::string> sink(&result, static_cast<int32_t>(text.size()));
  icu::FilteredNormalizer2(*newest, unicode_9()).normalizeUTF8(0, text, sink, nullptr, status);
  check_icu(status);
  text = std::move(result);
}

void lowercase_unicode(std::string& text) {
  if (is_ascii(text)) {
    for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return;
  }
  std::string result;
  result.reserve(text.size());
  for (size_t at = 0; at < text.size();) {
    const char32_t c = next_character(text, at);
    append_character(result, existed_in(17, c) ? static_cast<char32_t>(u_tolower(static_cast<UChar32>(c))) : c);
    if (c == U'İ') append_character(result, 0x307);  // the one letter that becomes two
  }
  text = std::move(result);
}

std::string spell_bytes(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) append_character(text, kByteSpellings[static_cast<unsigned char>(byte)]);
  return text;
}

std::string unspell_bytes(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size();) {
    const auto byte = std::ranges::find(kByteSpellings, next_character(text, at)) - kByteSpellings.begin();
    if (byte == std::ssize(kByteSpellings)) return std::string(text);
    bytes.push_back(static_cast<char>(byte));
  }
  return bytes;
}

}  // namespace ablate
