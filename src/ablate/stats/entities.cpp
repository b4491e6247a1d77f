#include <algorithm>
#include <compare>
#include <numeric>
#include <string_view>
#include <vector>

#include "ablate/base/error.h"
#include "ablate/stats/metrics.h"

namespace ablate {
namespace {

struct Entity {
  int64_t first = 0;
  int64_t last = 0;
  std::string_view type;

  auto operator<=>(const Entity&) const = default;
};

// A tag's place in its entity, as one of B, I, E, S and O, and the entity's type.
struct SpanTag {
  char place = 'O';
  std::string_view type;
};

// The place comes first, as in B-PER, or last, as in PER-B. Nothing unless all the names agree.
std::optional<std::vector<SpanTag>> span_tags(std::span<const std::string> names, bool place_first) {
  std::vector<SpanTag> tags;
  for (const std::string_view name : names) {
    SpanTag& tag = tags.emplace_back();
    if (name == "O") continue;
    if (name.empty()) return std::nullopt;
    // BILOU's last and unit are IOBES's end and single.
    const size_t place = std::string_view("BIESLU").find(place_first ? name.front() : name.back());
    const char delimiter = name.size() == 1 ? '-' : name[place_first ? 1 : name.size() - 2];
    if (place == std::string_view::npos || (delimiter != '-' && delimiter != '_')) return std::nullopt;
    tag.place = std::string_view("BIESES")[place];
    if (name.size() > 2) tag.type = name.substr(place_first ? 2 : 0, name.size() - 2);
  }
  return tags;
}

std::optional<std::vector<SpanTag>> span_tags(std::span<const std::string> names) {
  const auto tags = span_tags(names, true);
  return tags ? tags : span_tags(names, false);
}

// In order. As in CoNLL's scorer, an I- tag that continues nothing starts an entity.
std::vector<Entity> find_entities(std::span<const int32_t> tags, std::span<const int64_t> lengths,
                                  std::span<const SpanTag> names) {
  std::vector<Entity> entities;
  int64_t word = 0;
  for (const int64_t length : lengths) {
    bool open = false;
    for (const int64_t end = word + length; word < end; ++word) {
      if (static_cast<size_t>(tags[word]) >= names.size()) fail("tag {} has no name", tags[word]);
      const auto [place, type] = names[tags[word]];
      if (open && (place == 'I' || place == 'E') && type == entities.back().type) {
        entities.back().last = word;
      } else if (place != 'O') {
        entities.push_back({word, word, type});
      }
      open = place == 'B' || place == 'I';
    }
  }
  return entities;
}

}  // namespace

bool are_entity_tags(std::span<const std::string> tag_names) { return span_tags(tag_names).has_value(); }

std::optional<double> entity_f1(std::span<const int32_t> labels, std::span<const int32_t> predictions,
                                std::span<const int64_t> lengths, std::span<const std::string> tag_names) {
  const auto words = static_cast<size_t>(std::accumulate(lengths.begin(), lengths.end(), int64_t{0}));
  if (labels.size() != words || predictions.size() != words) {
    fail("entity F1 was given {} labels and {} predictions for {} words", labels.size(), predictions.size(), words);
  }
  const auto tags = span_tags(tag_names);
  if (!tags) return std::nullopt;
  const std::vector<Entity> truth = find_entities(labels, lengths, *tags);
  const std::vector<Entity> found = find_entities(predictions, lengths, *tags);
  if (truth.empty() && found.empty()) return std::nullopt;
  const auto hits =
      std::ranges::count_if(found, [&](const Entity& entity) { return std::ranges::binary_search(truth, entity); });
  return 2 * static_cast<double>(hits) / static_cast<double>(truth.size() + found.size());
}

}  // namespace ablate
