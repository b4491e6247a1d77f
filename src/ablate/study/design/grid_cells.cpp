#include "ablate/study/design/grid_cells.h"

#include <algorithm>
#include <map>
#include <set>

#include "ablate/base/text.h"
#include "ablate/study/config/study_keys.h"

namespace ablate {
namespace {

// From each level as it was written.
using ShortLevels = std::map<std::string, std::string>;

// As `rotary` does, and unlike `2`, `true` or `none`.
bool names_itself(const std::string& level) {
  static const std::set<std::string> kVague = {"true", "false", "yes", "no", "on", "off", "none", "null", "auto", "[]"};
  return !parse_number(level) && !kVague.contains(lowercase(level)) && level.find_first_of("0123456789") != 0;
}

// Without the quotes and brackets of a list, and without the folder that all paths share.
std::vector<std::string> plain_levels(const Factor& factor) {
  std::vector<std::string> levels = factor.levels;
  std::string folder = levels.front().substr(0, levels.front().rfind('/') + 1);
  if (!std::ranges::all_of(levels, [&](const std::string& level) { return level.starts_with(folder); })) folder.clear();
  for (std::string& level : levels) {
    if (level.starts_with('[') && level != "[]") {
      level = level.substr(1, level.size() - 2);
      std::erase(level, '"');
      std::ranges::replace(level, ',', '+');
    } else if (!level.starts_with('[')) {
      level.erase(0, folder.size());
    }
  }
  return levels;
}

std::vector<ShortLevels> shorten_levels(const std::vector<Factor>& factors) {
  std::map<std::string, int> uses;
  for (const Factor& factor : factors) {
    for (const std::string& level : plain_levels(factor)) ++uses[level];
  }
  std::vector<ShortLevels> all;
  for (const Factor& factor : factors) {
    const auto namesakes =
        std::ranges::count(factors, last_part(factor.name), [](const Factor& other) { return last_part(other.name); });
    const std::string_view key = namesakes > 1 ? factor.name : last_part(factor.name);
    const std::vector<std::string> levels = plain_levels(factor);
    ShortLevels& shortened = all.emplace_back();
    for (size_t i = 0; i < levels.size(); ++i) {
      const bool stands_alone = names_itself(levels[i]) && uses.at(levels[i]) == 1;
      shortened[factor.levels[i]] = stands_alone ? levels[i] : strf("{}={}", key, levels[i]);
    }
  }
  return all;
}

void label_cells(StudyOutcome& study) {
  const std::vector<ShortLevels> shortened = shorten_levels(study.design.grid);
  std::set<std::string> titles;
  for (VariantOutcome& variant : study.variants) {
    std::vector<std::string> words;
    words.reserve(variant.levels.size());
    for (size_t i = 0; i < variant.levels.size(); ++i) words.push_back(shortened[i].at(variant.levels[i]));
    if (const std::string label = join(words); label.size() < variant.name.size()) variant.label = label;
    titles.insert(variant.title());
  }
  if (titles.size() == study.variants.size()) return;
  for (VariantOutcome& variant : study.variants) variant.label.clear();
}

}  // namespace

void describe_grid(const Provenance& provenance, StudyOutcome& study) {
  std::vector<Factor> factors;
  for (const VariantOutcome& variant : study.variants) {
    const auto cell = provenance.grid.find(variant.name);
    if (cell == provenance.grid.end()) continue;
    factors.resize(std::max(factors.size(), cell->second.size()));
    for (size_t i = 0; i < cell->second.size(); ++i) {
      const auto& [key, level] = cell->second[i];
      factors[i].name = key;
      if (std::ranges::count(factors[i].levels, level) == 0) factors[i].levels.push_back(level);
    }
  }
  for (size_t i = 0; i < factors.size(); ++i) {
    if (factors[i].levels.size() < 2) continue;
    study.design.grid.push_back(factors[i]);
    for (VariantOutcome& variant : study.variants) {
      if (provenance.grid.contains(variant.name))
        variant.levels.push_back(provenance.grid.at(variant.name).at(i).second);
    }
  }
  label_cells(study);
}

}  // namespace ablate
