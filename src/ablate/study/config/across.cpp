#include "ablate/study/config/across.h"

#include <algorithm>
#include <typeinfo>

#include "ablate/study/config/distinct_names.h"
#include "ablate/study/config/study_keys.h"
#include "ablate/study/variants/variant_builder.h"

namespace ablate {
namespace {

using Levels = std::vector<const StudyOutline::Entry*>;

constexpr double kMostSettings = 200;

void check_axis(const StudyOutline::Axis& axis) {
  if (axis.levels.empty()) {
    reject_at(axis.where,
              "across.{} has no settings; write them like {{S: {{model.width: 128}}, M: {{model.width: 256}}}}",
              axis.name);
  }
  DistinctNames names("setting");
  for (const StudyOutline::Entry& level : axis.levels) {
    names.add(level.name, level.where);
    for (const YamlNode& leaf : level.leaves) {
      if (is_setting_key(leaf.key)) continue;
      reject_at(leaf.where,
                "across.{}.{}: a setting cannot have its own '{}'; it may set {}, and compare's metric, also, "
                "higher_is_better and equivalent_within",
                axis.name, level.name, leaf.key, kSettingSections);
    }
  }
}

std::vector<Levels> combinations_of(const StudyOutline& study) {
  double count = 1;
  for (const StudyOutline::Axis& axis : study.across) {
    check_axis(axis);
    count *= static_cast<double>(axis.levels.size());
  }
  if (count > kMostSettings) {
    reject_at(study.sections.at("across"),
              "across has {:g} settings, and the most is {}; drop an axis or some settings", count, kMostSettings);
  }
  std::vector<Levels> combinations(1);
  for (const StudyOutline::Axis& axis : study.across) {
    std::vector<Levels> longer;
    for (const Levels& shorter : combinations) {
      for (const StudyOutline::Entry& level : axis.levels) longer.emplace_back(shorter).push_back(&level);
    }
    combinations = std::move(longer);
  }
  return combinations;
}

bool competes(const YamlNode& own, const YamlNode& other) {
  return keys_overlap(own.key, other.key) || replaces(own.key, other.key);
}

StudyOutline::Leaves keys_of_levels(const Levels& levels) {
  StudyOutline::Leaves all;
  for (const StudyOutline::Entry* level : levels) {
    for (const YamlNode& leaf : level->leaves) {
      const auto rival = std::ranges::find_if(all, [&](const YamlNode& other) { return competes(leaf, other); });
      if (rival != all.end()) {
        reject_at(leaf.where, "two axes of across set {} (first at {}); set it on one, or make the two one axis",
                  leaf.key, rival->where.str());
      }
    }
    all.insert(all.end(), level->leaves.begin(), level->leaves.end());
  }
  return all;
}

bool names_file(const YamlNode& leaf) {
  const std::string text = lowercase(leaf.text);
  return !text.empty() && text != "none" && !text.ends_with('%') && !parse_number(text);
}

std::vector<std::string> warnings_of_setting(const StudyOutline& study, const StudyOutline::Leaves& own) {
  std::vector<std::string> warnings;
  const bool has_own_data = std::ranges::count(own, "data.train", &YamlNode::key) > 0;
  for (const YamlNode& usual : study.leaves) {
    const auto rival = std::ranges::find_if(own, [&](const YamlNode& leaf) { return competes(leaf, usual); });
    if (rival != own.end() && usual.where.line == 0 && rival->where.line > 0)
      warnings.push_back(strf("--set {} has no effect, since the setting has its own {}", usual.key, rival->key));
    if (rival == own.end() && has_own_data && (usual.key == "data.test" || usual.key == "data.validation") &&
        names_file(usual)) {
      warnings.push_back(strf(
          "the setting has its own data.train, but the study's {0}; if that is meant, repeat {0} in it", usual.key));
    }
  }
  return warnings;
}

SettingOutline setting_at(const StudyOutline& study, const Levels& levels) {
  SettingOutline setting;
  for (const StudyOutline::Entry* level : levels) setting.levels.push_back(level->name);
  setting.name = join(setting.levels, ",");
  const StudyOutline::Leaves own = keys_of_levels(levels);
  setting.warnings = warnings_of_setting(study, own);
  setting.outline = study;
  setting.outline.across.clear();
  for (const YamlNode& leaf : own)
    std::erase_if(setting.outline.leaves, [&](const YamlNode& usual) { return replaces(leaf.key, usual.key); });
  for (const YamlNode& leaf : own) override_key(setting.outline, leaf);
  return setting;
}

}  // namespace

bool is_setting_key(std::string_view key) {
  const std::vector<std::string> sections = split(kSettingSections, ',');
  return std::ranges::count(sections, top_key(key), trim) > 0 || key == "compare.metric" || key == "compare.also" ||
         key == "compare.higher_is_better" || key == "compare.equivalent_within";
}

std::vector<SettingOutline> cross_settings(const StudyOutline& study) {
  if (study.across.empty()) return {};
  std::vector<SettingOutline> settings;
  DistinctNames names("setting");
  for (const Levels& levels : combinations_of(study))
    names.add(settings.emplace_back(setting_at(study, levels)).name, levels.back()->where);
  return settings;
}

void within_setting(const std::string& name, const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    // The other kinds name their file, and their callers tell them apart.
    if (name.empty() || typeid(error) != typeid(InputError)) throw;
    reject("{} (in the setting {})", error.what(), name);
  }
}

}  // namespace ablate
