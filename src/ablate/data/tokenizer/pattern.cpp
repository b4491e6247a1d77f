#include "ablate/data/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cctype>
#include <memory>

#include "ablate/base/error.h"

namespace ablate {
namespace {

bool is_one_of(char c, std::string_view choices) { return choices.find(c) != std::string_view::npos; }

// Rewrites Oniguruma's syntax as PCRE2's, and refuses what the two may read differently.
class RegexTranslator {
 public:
  RegexTranslator(std::string_view expression, const Spec& source) : rest_(expression), source_(&source) {}

  std::string translate() {
    std::string result;
    while (!rest_.empty()) result += next();
    return result;
  }

 private:
  std::string next() {
    if (rest_.front() == '\\') return escape();
    if (in_class_) {
      if (rest_.starts_with("[") || rest_.starts_with("&&")) refuse(2);
      in_class_ = rest_.front() != ']';
    } else if (rest_.front() == '[') {
      in_class_ = true;
    } else if (rest_.front() == '{') {
      const size_t close = rest_.find('}');
      const std::string_view after = close == std::string_view::npos ? "" : rest_.substr(close + 1);
      // Oniguruma reads {n,m}+ and {n}? as two quantifiers.
      if (after.starts_with('+') || (after.starts_with('?') && rest_.find(',') > close)) refuse(close + 2);
    } else if (rest_.starts_with("(?") || rest_.starts_with("(*")) {
      for (const std::string_view group : {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"}) {
        if (rest_.starts_with(group)) return take(group.size());
      }
      refuse(4);
    }
    return take(1);
  }

  std::string escape() {
    const char kind = rest_.size() > 1 ? rest_[1] : 'E';
    if (std::isalnum(static_cast<unsigned char>(kind)) == 0 || is_one_of(kind, "dDrntfAzZ")) return take(2);
    if (is_one_of(kind, "pPx") && rest_.substr(2).starts_with('{')) {
      const std::string whole = take(std::min(rest_.find('}'), rest_.size() - 1) + 1);
      const bool category = whole.size() <= 6 && is_one_of(whole[3], "LMNPSZC");
      // To PCRE2, a script's bare name includes the characters that it shares with others.
      return kind == 'x' || category ? whole : whole.substr(0, 3) + "sc:" + whole.substr(3);
    }
    if (kind == 'x' && rest_.size() > 2 && rest_[2] < '8') return take(2);
    if (kind == 'u') return "\\x{" + take(6).substr(2) + "}";
    if (!is_one_of(kind, in_class_ ? "sSw" : "sSwW")) refuse(2);
    take(2);
    if (kind == 's') return R"(\p{White_Space})";
    if (kind == 'S') return R"(\P{White_Space})";
    constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
    return in_class_ ? std::string(kWord) : strf("[{}{}²³¹¼½¾]", kind == 'W' ? "^" : "", kWord);
  }

  std::string take(size_t count) {
    std::string taken(rest_.substr(0, count));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  [[noreturn]] void refuse(size_t length) const {
    std::string storage;
    source_->refuse(
        strf("'{}' in a regular expression is not supported", repair_utf8(rest_.substr(0, length), storage)));
  }

  std::string_view rest_;
  const Spec* source_;
  bool in_class_ = false;
};

std::string pcre_message(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  const int length = pcre2_get_error_message(code, message.data(), message.size());
  return {message.begin(), message.begin() + std::max(length, 0)};
}

std::optional<TextRange> find_regex(const pcre2_code* code, std::string_view text, size_t from) {
  thread_local const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const auto* const subject = reinterpret_cast<PCRE2_SPTR>(text.data());
  int status = pcre2_jit_match(code, subject, text.size(), from, 0, match.get(), nullptr);
  if (status < PCRE2_ERROR_NOMATCH) {  // no JIT here, or its stack is too small
    status = pcre2_match(code, subject, text.size(), from, PCRE2_NO_JIT | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
  }
  if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (status < 0) reject("a regular expression in tokenizer.json fails on this text: {}", pcre_message(status));
  const PCRE2_SIZE* const range = pcre2_get_ovector_pointer(match.get());
  return TextRange{range[0], range[1]};
}

}  // namespace

Pattern literal_pattern(std::string literal) {
  return [literal = std::move(literal)](std::string_view text, size_t from) -> std::optional<TextRange> {
    const size_t begin = text.find(literal, from);
    if (begin == std::string_view::npos) return std::nullopt;
    return TextRange{begin, begin + literal.size()};
  };
}

Pattern regex_pattern(std::string_view expression, const Spec& source) {
  const std::string translated = "(*LF)" + RegexTranslator(expression, source).translate();
  int error = 0;
  PCRE2_SIZE offset = 0;
  const std::shared_ptr<pcre2_code> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code) source.refuse("this regular expression is not supported: " + pcre_message(error));
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
  return [code](std::string_view text, size_t from) { return find_regex(code.get(), text, from); };
}

Pattern read_pattern(const Spec& spec) {
  const Spec regex = spec["Regex"];
  return regex.is_null() ? literal_pattern(spec["String"].text()) : regex_pattern(regex.text(), regex);
}

std::string replace_matches(std::string_view text, const Pattern& pattern, std::string_view replacement) {
  std::string result;
  for_each_segment(text, pattern, [&](TextRange range, bool matched) {
    result += matched ? replacement : text.substr(range.begin, range.end - range.begin);
  });
  return result;
}

}  // namespace ablate
