#include "ablate/data/partition.h"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace ablate {
namespace {

// A random order in which each class is spread evenly, so that any prefix is a stratified sample.
std::vector<int64_t> draw_order(const Examples& examples, bool stratified, bool spare_one, const Random& random) {
  std::vector<int64_t> order = random.permutation(examples.size());
  if (!stratified) return order;
  std::map<int32_t, int64_t> sizes;
  for (const Example& example : examples.all) ++sizes[example.classes.front()];
  std::map<int32_t, int64_t> drawn;
  std::vector<double> turn(order.size());
  for (const int64_t index : order) {
    const int32_t label = examples.all[index].classes.front();
    const int64_t rank = ++drawn[label];
    const bool spared = spare_one && rank == sizes[label];
    turn[index] = spared ? 1 : (static_cast<double>(rank) - 0.5) / static_cast<double>(sizes[label]);
  }
  std::ranges::stable_sort(order, {}, [&](int64_t index) { return turn[index]; });
  return order;
}

Examples in_file_order(const Examples& examples, std::vector<int64_t> indices) {
  std::ranges::sort(indices);
  return examples.subset(indices);
}

Examples cut_tail(Examples& train, int64_t bytes) {
  std::string& text = train.all.front().text;
  size_t cut = text.size() - bytes;
  while (cut > 0 && (static_cast<unsigned char>(text[cut]) & 0xC0U) == 0x80) --cut;
  Examples tail = train.subset({});
  tail.all.push_back({.text = text.substr(cut)});
  text.resize(cut);
  return tail;
}

std::vector<std::string> comparable_texts(const Examples& examples) {
  std::vector<std::string> texts;
  if (examples.long_text) {
    // Short lines, such as a speaker's name, repeat in any text.
    constexpr size_t kShortestLine = 40;
    texts = split(examples.all.front().text, '\n');
    std::erase_if(texts, [](const std::string& line) { return line.size() < kShortestLine; });
    return texts;
  }
  texts.reserve(examples.all.size());
  for (const Example& example : examples.all) {
    texts.push_back(examples.pairs ? example.text + '\0' + example.pair : example.text);
  }
  return texts;
}

}  // namespace

Examples hold_out(Examples& train, int64_t count, bool stratified, const Random& random) {
  if (train.long_text) return cut_tail(train, count);
  const std::vector<int64_t> order = draw_order(train, stratified, true, random);
  Examples held = in_file_order(train, {order.begin(), order.begin() + count});
  train = in_file_order(train, {order.begin() + count, order.end()});
  return held;
}

Examples take_sample(const Examples& train, int64_t count, bool stratified, const Random& random) {
  std::vector<int64_t> order = draw_order(train, stratified, false, random);
  order.resize(count);
  return in_file_order(train, std::move(order));
}

int64_t count_shared(const Examples& earlier, const Examples& later) {
  if (earlier.all.empty() || later.all.empty()) return 0;
  const std::vector<std::string> texts = comparable_texts(earlier);
  const std::unordered_set<std::string_view> seen(texts.begin(), texts.end());
  return std::ranges::count_if(comparable_texts(later), [&](const std::string& text) { return seen.contains(text); });
}

}  // namespace ablate
