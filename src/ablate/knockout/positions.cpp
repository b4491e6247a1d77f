#include "ablate/knockout/positions.h"

#include <algorithm>

#include "ablate/models/batch.h"

namespace ablate {

Positions::Positions(const std::vector<std::string>& lists, const Location& where) {
  for (const std::string& item : lists.empty() ? lists : split(join(lists, ","), ',')) {
    const std::string word = lowercase(trim(item));
    const auto single = word == "first" ? 0 : word == "last" ? -1 : parse_integer(word);
    const std::vector<std::string> ends = split(word, '-');
    const auto first = ends.size() == 2 ? parse_integer(ends[0]) : std::nullopt;
    const auto last = ends.size() == 2 ? parse_integer(ends[1]) : std::nullopt;
    if (word == "all") {
      spans_.push_back({word, 0, -1});
    } else if (single) {
      spans_.push_back({word, *single, *single});
    } else if (first && last && *first <= *last) {
      spans_.push_back({word, *first, *last});
    } else {
      reject_at(where, "'{}' is not a position; give first, last, 3, a range such as 2-5, or -2 from the end", item);
    }
  }
}

bool Positions::holds(int64_t position, int64_t length) const {
  const auto from_start = [&](int64_t place) { return place < 0 ? place + length : place; };
  return spans_.empty() || std::ranges::any_of(spans_, [&](const Span& span) {
           return from_start(span.first) <= position && position <= from_start(span.last);
         });
}

int64_t Positions::count_in(const Split& split) const {
  int64_t count = 0;
  for (const int64_t length : lengths_of(split)) {
    for (int64_t i = 0; i < length; ++i) count += holds(i, length) ? 1 : 0;
  }
  return count;
}

std::vector<int32_t> Positions::mask_of(const Split& split, const HostBatch& batch) const {
  std::vector<int32_t> mask(batch.shape.tokens());
  for (const auto& [example, start] : batch.packing.places) {
    const int64_t length = split.length(example);
    for (int64_t i = 0; i < length; ++i) mask[start + i] = holds(i, length) ? 1 : 0;
  }
  return mask;
}

void Positions::check_within(int64_t longest, const Location& where) const {
  for (const Span& span : spans_) {
    if (span.first < longest && span.first >= -longest) continue;
    reject_at(where, "no example has position {}; the longest has positions 0 to {}", span.text, longest - 1);
  }
}

std::string Positions::text() const {
  std::vector<std::string> words;
  words.reserve(spans_.size());
  for (const Span& span : spans_) words.push_back(span.text);
  return words.empty() ? "all" : join(words, ",");
}

}  // namespace ablate
