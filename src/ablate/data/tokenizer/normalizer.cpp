#include "ablate/data/tokenizer/normalizer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ablate/data/tokenizer/pattern.h"
#include "ablate/data/tokenizer/unicode.h"

namespace ablate {
namespace {

void remove_characters(std::string& text, bool (*unwanted)(char32_t)) {
  size_t kept = 0;
  for (size_t at = 0; at < text.size();) {
    size_t begin = at;
    const char32_t c = next_character(text, at);
    if (c >= 0x80 && unwanted(c)) continue;
    while (begin < at) text[kept++] = text[begin++];
  }
  text.resize(kept);
}

// The blocks that the `tokenizers` library lists. Extension E starts at U+2B820, but not there.
bool is_chinese(char32_t c) {
  constexpr auto kBlocks = std::to_array<std::pair<char32_t, char32_t>>({{0x3400, 0x4DBF},
                                                                         {0x4E00, 0x9FFF},
                                                                         {0xF900, 0xFAFF},
                                                                         {0x20000, 0x2A6DF},
                                                                         {0x2A700, 0x2B81F},
                                                                         {0x2B920, 0x2CEAF},
                                                                         {0x2F800, 0x2FA1F}});
  return std::ranges::any_of(kBlocks, [c](const auto& block) { return c >= block.first && c <= block.second; });
}

struct BertNormalizer {
  bool clean;
  bool space_chinese;
  bool strip_accents;
  bool lowercase;

  void operator()(std::string& text) const {
    if (!std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
      text = respace(text);
      if (strip_accents) {
        normalize_unicode(text, NormalForm::kNfd);
        remove_characters(text, is_nonspacing_mark);
      }
    }
    if (lowercase) lowercase_unicode(text);
  }

  std::string respace(std::string_view text) const {
    std::string result;
    result.reserve(text.size());
    for (size_t at = 0; at < text.size();) {
      const char32_t c = next_character(text, at);
      if (clean && (c == 0xFFFD || (is_control_character(c) && c != '\t' && c != '\n' && c != '\r'))) continue;
      const bool alone = space_chinese && c >= 0x80 && is_chinese(c);
      if (alone) result += ' ';
      append_character(result, clean && is_white_space(c) ? ' ' : c);
      if (alone) result += ' ';
    }
    return result;
  }
};

Normalizer strip(bool left, bool right) {
  return [=](std::string& text) {
    size_t end = text.size();
    for (size_t at = end; right && at > 0 && is_white_space(previous_character(text, at));) end = at;
    size_t begin = 0;
    for (size_t at = 0; left && at < end && is_white_space(next_character(text, at));) begin = at;
    text = text.substr(begin, end - begin);
  };
}

Normalizer normal_form(NormalForm form) {
  return [form](std::string& text) { normalize_unicode(text, form); };
}

Normalizer sequence(const Spec& list) {
  std::vector<Normalizer> steps;
  for (const Spec& item : list.items()) {
    if (Normalizer step = read_normalizer(item)) steps.push_back(std::move(step));
  }
  if (steps.empty()) return {};
  return [steps = std::move(steps)](std::string& text) {
    for (const Normalizer& step : steps) step(text);
  };
}

}  // namespace

Normalizer read_normalizer(const Spec& spec) {
  if (spec.is_null()) return {};
  const std::string type = spec["type"].text();
  if (type == "Sequence") return sequence(spec["normalizers"]);
  if (type == "NFC") return normal_form(NormalForm::kNfc);
  if (type == "NFD") return normal_form(NormalForm::kNfd);
  if (type == "NFKC") return normal_form(NormalForm::kNfkc);
  if (type == "NFKD") return normal_form(NormalForm::kNfkd);
  if (type == "Lowercase") return lowercase_unicode;
  if (type == "Strip") return strip(spec["strip_left"].flag(), spec["strip_right"].flag());
  if (type == "StripAccents") return [](std::string& text) { remove_characters(text, is_combining_mark); };
  if (type == "Precompiled") return read_precompiled_normalizer(spec["precompiled_charsmap"]);
  if (type == "BertNormalizer") {
    const bool lowercase = spec["lowercase"].flag();
    return BertNormalizer{.clean = spec["clean_text"].flag(),
                          .space_chinese = spec["handle_chinese_chars"].flag(),
                          .strip_accents = spec["strip_accents"].flag_or(lowercase),
                          .lowercase = lowercase};
  }
  if (type == "Replace") {
    return [pattern = read_pattern(spec["pattern"]), content = spec["content"].text()](std::string& text) {
      text = replace_matches(text, pattern, content);
    };
  }
  if (type == "Prepend") {
    return [prefix = spec["prepend"].text()](std::string& text) {
      if (!text.empty()) text.insert(0, prefix);
    };
  }
  spec["type"].unsupported();
}

}  // namespace ablate
