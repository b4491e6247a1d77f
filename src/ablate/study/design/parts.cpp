#include "ablate/study/design/parts.h"

#include <algorithm>

#include "ablate/report/format.h"

namespace ablate {

std::vector<const Study*> leaves_of(const Study& study) {
  if (study.parts.empty()) return {&study};
  std::vector<const Study*> leaves;
  for (const Study& part : study.parts) std::ranges::copy(leaves_of(part), std::back_inserter(leaves));
  return leaves;
}

const Study& first_fold(const Study& study) { return *leaves_of(study).front(); }

const Study& find_setting(const Study& study, const std::string& name, std::string_view flag) {
  if (name.empty()) return first_fold(study);
  if (!study.has_settings()) reject("{}: the study has no `across`, and so no settings; drop the flag", flag);
  std::vector<std::string> names;
  for (const Study& setting : study.parts) {
    if (setting.file.setting == name) return first_fold(setting);
    names.push_back(setting.file.setting);
  }
  reject("{}: the study has no setting '{}'; {}", flag, name, suggest(name, names));
}

bool is_part(const Study& study) { return !part_name(study).empty(); }

std::string part_name(const Study& study) {
  std::vector<std::string> words;
  if (!study.file.setting.empty()) words.push_back(study.file.setting);
  if (study.file.design.folds > 0 && study.parts.empty()) words.push_back(strf("fold {}", study.file.fold));
  return join(words);
}

std::string in_setting(const Study& study, const std::string& label) {
  return study.file.setting.empty() ? label : strf("[{}] {}", printable(study.file.setting), label);
}

const Study* stage_for(const Study& study, const Study& stage, const Location& where) {
  if (!stage.has_settings()) return &stage;
  const auto is_ours = [&](const std::string& level) { return std::ranges::count(study.file.levels, level) > 0; };
  std::vector<const Study*> matches;
  std::vector<std::string> names;
  for (const Study& setting : stage.parts) {
    if (setting.file.setting == study.file.setting) return &setting;
    if (std::ranges::all_of(setting.file.levels, is_ours)) matches.push_back(&setting);
    names.push_back(setting.file.setting);
  }
  if (matches.size() == 1) return matches.front();
  reject_at(where,
            "model.from.study: {} has the settings {}; name this study's alike in `across`, so that each has one to "
            "start from",
            stage.file.name, join(names, " / "));
}

StudyFile fold_file(StudyFile whole, int64_t fold) {
  whole.fold = whole.tune.fold = fold;
  whole.tune.folds = whole.design.folds;
  std::erase_if(whole.seeds, [&](int64_t seed) { return seed % whole.design.folds != fold; });
  return whole;
}

}  // namespace ablate
