#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "ablate/data/tokenizer/files/spec.h"
#include "ablate/data/tokenizer/unicode.h"

namespace ablate {

struct TextRange {
  size_t begin = 0;
  size_t end = 0;
};

// Finds the first match at or after `from` in valid UTF-8.
using Pattern = std::function<std::optional<TextRange>(std::string_view text, size_t from)>;

Pattern literal_pattern(std::string literal);
// `expression` is in Oniguruma's syntax. Errors are reported at `source`.
Pattern regex_pattern(std::string_view expression, const Spec& source);
// {"String": ...} or {"Regex": ...}
Pattern read_pattern(const Spec& spec);

template <bool (*Accepts)(char32_t)>
std::optional<TextRange> find_character(std::string_view text, size_t from) {
  while (from < text.size()) {
    const size_t begin = from;
    if (Accepts(next_character(text, from))) return TextRange{begin, from};
  }
  return std::nullopt;
}

// Calls visit(range, matched) for the matches and the gaps between them, in order.
template <class Visit>
void for_each_segment(std::string_view text, const Pattern& pattern, const Visit& visit) {
  if (text.empty()) return;
  size_t done = 0;
  bool matched = false;
  for (size_t from = 0; const auto match = pattern(text, from);) {
    if (matched && match->end == done) {  // an empty match that touches the last one does not count
      if (from == text.size()) break;
      next_character(text, from);
      continue;
    }
    if (match->begin > done) visit(TextRange{done, match->begin}, false);
    visit(*match, true);
    from = done = match->end;
    matched = true;
  }
  if (done < text.size()) visit(TextRange{done, text.size()}, false);
}

std::string replace_matches(std::string_view text, const Pattern& pattern, std::string_view replacement);

}  // namespace ablate
