#include "ablate/study/compare/named_design.h"

#include <algorithm>
#include <set>

#include "ablate/base/error.h"

namespace ablate {
namespace {

using KeysAndLevels = std::vector<std::pair<std::string, std::string>>;

// A comma that no `key=` follows is part of a level, as in position=[rotary,none].
KeysAndLevels keys_in_name(const std::string& name) {
  KeysAndLevels found;
  for (const std::string& part : split(name, ',')) {
    const size_t equals = part.find('=');
    if (equals != std::string::npos && equals > 0) {
      found.emplace_back(trim(part.substr(0, equals)), trim(part.substr(equals + 1)));
    } else if (found.empty()) {
      return {};
    } else {
      found.back().second += "," + part;
    }
  }
  return found;
}

double count_combinations(const std::vector<Factor>& factors) {
  double count = 1;
  for (const Factor& factor : factors) count *= static_cast<double>(factor.levels.size());
  return count;
}

bool crosses_in_full(const std::vector<std::vector<std::string>>& levels) {
  const std::set<std::vector<std::string>> different(levels.begin(), levels.end());
  return different.size() == levels.size() &&
         count_combinations(axes_of_levels(levels)) == static_cast<double>(levels.size());
}

std::string variant_named(std::string_view text, const std::vector<std::string>& variants, const char* flag) {
  const std::string name(trim(text));
  if (std::ranges::count(variants, name) == 0)
    reject("{}: the file has no variant '{}'; {}", flag, name, suggest(name, variants));
  return name;
}

}  // namespace

std::string find_named_grid(const std::vector<std::string>& variants, Provenance& provenance) {
  std::map<std::vector<std::string>, std::vector<std::string>> by_keys;
  for (const std::string& name : variants) {
    std::vector<std::string> keys;
    for (const auto& [key, level] : keys_in_name(name)) keys.push_back(key);
    if (!keys.empty()) by_keys[keys].push_back(name);
  }
  if (by_keys.empty()) return "";
  const auto& [keys, cells] =
      *std::ranges::max_element(by_keys, {}, [](const auto& named) { return named.second.size(); });
  if (cells.size() < 2) return "";
  std::vector<std::vector<std::string>> levels;
  for (const std::string& name : cells) {
    levels.emplace_back();
    for (const auto& [key, level] : keys_in_name(name)) levels.back().push_back(level);
  }
  if (!crosses_in_full(levels)) {
    return strf("The file has {} of the {:g} combinations of {}, and effects need each of them once.", cells.size(),
                count_combinations(axes_of_levels(levels)), join(keys));
  }
  for (const std::string& name : cells) provenance.grid[name] = keys_in_name(name);
  return "";
}

std::vector<Factor> axes_of_levels(const std::vector<std::vector<std::string>>& levels) {
  std::vector<Factor> axes(levels.front().size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis].name = axes.size() == 1 ? "setting" : strf("setting {}", axis + 1);
    for (const std::vector<std::string>& each : levels) {
      if (std::ranges::count(axes[axis].levels, each[axis]) == 0) axes[axis].levels.push_back(each[axis]);
    }
  }
  return axes;
}

std::vector<std::vector<std::string>> levels_of_settings(const std::vector<std::string>& settings) {
  std::vector<std::vector<std::string>> parts;
  std::vector<std::vector<std::string>> whole;
  for (const std::string& name : settings) {
    parts.push_back(split(name, ','));
    whole.push_back({name});
  }
  const bool is_regular = std::ranges::all_of(parts, [&](const auto& each) { return each.size() == parts[0].size(); });
  return is_regular && crosses_in_full(parts) ? parts : whole;
}

DeclaredPair pair_named(const std::string& text, const std::vector<std::string>& variants) {
  std::vector<DeclaredPair> readings;
  for (size_t comma = text.find(','); comma != std::string::npos; comma = text.find(',', comma + 1)) {
    DeclaredPair pair = {std::string(trim(text.substr(0, comma))), std::string(trim(text.substr(comma + 1)))};
    if (std::ranges::count(variants, pair.variant) > 0 && std::ranges::count(variants, pair.reference) > 0)
      readings.push_back(std::move(pair));
  }
  if (const std::vector<std::string> names = split(text, ','); names.size() == 2) {
    for (const std::string& name : names) variant_named(name, variants, "--pairs");
  }
  if (readings.size() != 1 || readings.front().variant == readings.front().reference)
    reject("--pairs {}: name two of the file's variants, as in mine,gated, and repeat the flag for more pairs", text);
  return readings.front();
}

std::vector<DeclaredPair> ladder_named(const std::string& text, const std::vector<std::string>& variants) {
  std::vector<DeclaredPair> steps;
  std::set<std::string> climbed = {variants.front()};
  for (const std::string& written : split(text, ',')) {
    const std::string name = variant_named(written, variants, "--ladder");
    if (steps.empty() && name == variants.front()) continue;
    if (!climbed.insert(name).second) reject("--ladder has {} twice; name each step once", name);
    const std::string before = steps.empty() ? variants.front() : steps.back().variant;
    steps.push_back({name, before, true});
  }
  return steps;
}

}  // namespace ablate
