#include "ablate/data/windows.h"

#include <algorithm>
#include <array>
#include <span>

namespace ablate {

void label_next_tokens(Split& split) {
  if (split.ids.empty()) return;
  split.token_labels.assign(split.ids.begin() + 1, split.ids.end());
  split.token_labels.push_back(kNoLabel);
  for (int64_t i = 1; i <= split.size(); ++i) split.token_labels[split.offsets[i] - 1] = kNoLabel;
}

Split causal_windows(const Split& text, int64_t max_length) {
  Split windows{.ids = {text.ids.begin(), text.ids.end() - 1},
                .roles = {text.roles.begin(), text.roles.end() - 1},
                .token_labels = {text.ids.begin() + 1, text.ids.end()}};
  for (int64_t start = 0; start < std::ssize(windows.ids); start += max_length) {
    windows.rows.push_back(windows.size());
    windows.offsets.push_back(std::min<int64_t>(start + max_length, std::ssize(windows.ids)));
  }
  return windows;
}

Split masked_windows(const Split& text, int64_t max_length, const Tokenizer& tokenizer) {
  // What surrounds one word is what the tokenizer's template adds.
  const Encoding frame = tokenizer.encode_words(std::array{std::string("a")});
  const int64_t added = std::ranges::count(frame.words, -1);
  const int64_t opening = std::ranges::find(frame.words, 0) - frame.words.begin();
  const std::span<const int32_t> before = std::span(frame.ids).first(opening);
  const std::span<const int32_t> after = std::span(frame.ids).last(added - opening);

  Split windows;
  const auto add_special = [&](std::span<const int32_t> ids) {
    windows.ids.insert(windows.ids.end(), ids.begin(), ids.end());
    windows.roles.resize(windows.ids.size(), TokenRole::kSpecial);
  };
  for (int64_t start = 0; start < std::ssize(text.ids); start += max_length - added) {
    const int64_t end = std::min<int64_t>(start + max_length - added, std::ssize(text.ids));
    add_special(before);
    windows.ids.insert(windows.ids.end(), text.ids.begin() + start, text.ids.begin() + end);
    windows.roles.insert(windows.roles.end(), text.roles.begin() + start, text.roles.begin() + end);
    add_special(after);
    windows.rows.push_back(windows.size());
    windows.offsets.push_back(std::ssize(windows.ids));
  }
  return windows;
}

}  // namespace ablate
