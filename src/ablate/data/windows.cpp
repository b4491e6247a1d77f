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

Split causal_windows(Split text, int64_t max_length) {
  Split windows{.token_labels = {text.ids.begin() + 1, text.ids.end()}};
  windows.ids = std::move(text.ids);
  windows.roles = std::move(text.roles);
  windows.ids.pop_back();
  windows.roles.pop_back();
  for (int64_t start = 0; start < std::ssize(windows.ids); start += max_length) {
    windows.rows.push_back(windows.size());
    windows.offsets.push_back(std::min<int64_t>(start + max_length, std::ssize(windows.ids)));
  }
  return windows;
}

// What surrounds one word is what the tokenizer's template adds.
Frame::Frame(const Tokenizer& tokenizer) {
  const Encoding framed = tokenizer.encode_words(std::array{std::string("a")});
  const int64_t added = std::ranges::count(framed.words, -1);
  const int64_t opening = std::ranges::find(framed.words, 0) - framed.words.begin();
  before.assign(framed.ids.begin(), framed.ids.begin() + opening);
  after.assign(framed.ids.end() - (added - opening), framed.ids.end());
}

Frame frame_of_long_text(const Tokenizer& tokenizer, const TaskFormat& task) {
  return task.causal && tokenizer.hints() ? Frame(tokenizer) : Frame();
}

Split masked_windows(std::span<const int32_t> ids, std::span<const TokenRole> roles, int64_t max_length,
                     const Frame& frame) {
  const int64_t room = max_length - frame.size();
  Split windows;
  const auto add_special = [&](const std::vector<int32_t>& special) {
    windows.ids.insert(windows.ids.end(), special.begin(), special.end());
    windows.roles.resize(windows.ids.size(), TokenRole::kSpecial);
  };
  for (int64_t start = 0; start < std::ssize(ids); start += room) {
    const int64_t end = std::min<int64_t>(start + room, std::ssize(ids));
    add_special(frame.before);
    windows.ids.insert(windows.ids.end(), ids.begin() + start, ids.begin() + end);
    windows.roles.insert(windows.roles.end(), roles.begin() + start, roles.begin() + end);
    add_special(frame.after);
    windows.rows.push_back(windows.size());
    windows.offsets.push_back(std::ssize(windows.ids));
  }
  return windows;
}

}  // namespace ablate
