#include "ablate/server/submitted_code.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "ablate/base/user_code.h"
#include "ablate/nn/blocks/config.h"

namespace ablate::server {
namespace {

std::vector<KeySetting> settings_of_runs(const StudyFile& study) {
  std::vector<KeySetting> all = study.baseline;
  for (const VariantSpec& variant : study.variants) std::ranges::copy(variant.overrides, std::back_inserter(all));
  for (const TunedKey& axis : study.tune.keys) std::ranges::copy(axis.values, std::back_inserter(all));
  for (const StudyFile& setting : study.settings) std::ranges::copy(settings_of_runs(setting), std::back_inserter(all));
  return all;
}

bool names_code(const KeySetting& setting) {
  const std::string& key = setting.key;
  if (key == "command") return true;
  if (!key.starts_with("model.blocks") && !key.starts_with("model.insert") && !key.starts_with("train.loss") &&
      !key.starts_with("train.extra_loss"))
    return false;
  return std::ranges::any_of(texts_in(*setting.value),
                             [](const std::string& text) { return BlockChoice{text}.is_python(); });
}

void refuse_code_in_stages(const StudyFile& study, const fs::path& folder, std::set<fs::path>& seen) {
  for (const KeySetting& setting : settings_of_runs(study)) {
    if (names_code(setting)) refuse_user_code(setting.where, setting.key);
    if (setting.key != "model.from.study" || !setting.value->is_string()) continue;
    const fs::path path = folder / setting.value->get<std::string>();
    std::error_code absent;
    if (fs::is_regular_file(path, absent) && seen.insert(fs::canonical(path)).second)
      refuse_code_in_stages(read_study_file(path), path.parent_path(), seen);
  }
}

}  // namespace

std::vector<std::string> texts_in(const Json& value) {
  if (!value.is_structured()) return {value.is_string() ? value.get<std::string>() : ""};
  std::vector<std::string> texts;
  for (const Json& item : value) std::ranges::move(texts_in(item), std::back_inserter(texts));
  return texts;
}

void refuse_named_code(const StudyFile& study, const fs::path& folder) {
  std::set<fs::path> seen;
  refuse_code_in_stages(study, folder, seen);
}

}  // namespace ablate::server
