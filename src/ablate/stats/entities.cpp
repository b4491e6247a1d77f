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

// In order. As in CoNLL's scorer, an I- tag that continues nothing starts an entity.
std::vector<Entity> find_entities(std::span<const int32_t> tags, std::span<const int64_t> lengths,
                                  std::span<const std::string> names) {
  std::vector<Entity> entities;
  int64_t word = 0;
  for (const int64_t length : lengths) {
    bool open = false;
    for (const int64_t end = word + length; word < end; ++word) {
      if (static_cast<size_t>(tags[word]) >= names.size()) fail("tag {} has no name", tags[word]);
      const std::string_view name = names[tags[word]];
      const char prefix = name.front();
      const std::string_view type = name.substr(1);
      if (open && (prefix == 'I' || prefix == 'E') && type == entities.back().type) {
        entities.back().last = word;
      } else if (prefix != 'O') {
        entities.push_back({word, word, type});
      }
      open = prefix == 'B' || prefix == 'I';
    }
  }
  return entities;
}

}  // namespace

bool are_entity_tags(std::span<const std::string> tag_names) {
  return std::ranges::all_of(tag_names, [](const std::string& name) {
    return name == "O" || (name.find_first_of("BIES") == 0 && (name.size() == 1 || name[1] == '-'));
  });
}

std::optional<double> entity_f1(std::span<const int32_t> labels, std::span<const int32_t> predictions,
                                std::span<const int64_t> lengths, std::span<const std::string> tag_names) {
  const auto words = static_cast<size_t>(std::accumulate(lengths.begin(), lengths.end(), int64_t{0}));
  if (labels.size() != words || predictions.size() != words) {
    fail("entity F1 was given {} labels and {} predictions for {} words", labels.size(), predictions.size(), words);
  }
  if (!are_entity_tags(tag_names)) return std::nullopt;
  const std::vector<Entity> truth = find_entities(labels, lengths, tag_names);
  const std::vector<Entity> found = find_entities(predictions, lengths, tag_names);
  if (truth.empty() && found.empty()) return std::nullopt;
  const auto hits =
      std::ranges::count_if(found, [&](const Entity& entity) { return std::ranges::binary_search(truth, entity); });
  return 2 * static_cast<double>(hits) / static_cast<double>(truth.size() + found.size());
}

}  // namespace ablate
