#include "ablate/data/cleaning/cleaning.h"

#include <algorithm>

#include "ablate/data/cleaning/html.h"
#include "ablate/data/tokenizer/unicode.h"

namespace ablate {
namespace {

std::string collapse_white_space(std::string_view text, bool long_text) {
  std::string collapsed;
  collapsed.reserve(text.size());
  char gap = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const char32_t c = next_character(text, at);
    if (is_white_space(c)) {
      gap = long_text && (c == '\n' || gap == '\n') ? '\n' : ' ';
      continue;
    }
    if (gap != 0 && (long_text || !collapsed.empty())) collapsed += gap;
    gap = 0;
    collapsed += text.substr(start, at - start);
  }
  if (gap != 0 && long_text) collapsed += gap;
  return collapsed;
}

}  // namespace

void clean_text(std::string& text, const std::vector<Cleaning>& steps, bool long_text) {
  const auto has = [&](Cleaning step) { return std::ranges::count(steps, step) > 0; };
  if (has(Cleaning::kHtml)) text = text_of_html(text);
  if (has(Cleaning::kNfc)) normalize_unicode(text, NormalForm::kNfc);
  if (has(Cleaning::kNfkc)) normalize_unicode(text, NormalForm::kNfkc);
  if (has(Cleaning::kWhiteSpace)) text = collapse_white_space(text, long_text);
}

}  // namespace ablate
