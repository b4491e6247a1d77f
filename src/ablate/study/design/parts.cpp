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

std::string part_name(const Study& study) {
  std::vector<std::string> words;
  if (!study.file.setting.empty()) words.push_back(study.file.setting);
  if (study.file.design.folds > 0 && study.parts.empty()) words.push_back(strf("fold {}", study.file.fold));
  return join(words);
}

std::string in_setting(const Study& study, const std::string& label) {
  return study.file.setting.empty() ? label : strf("[{}] {}", printable(study.file.setting), label);
}

StudyFile fold_file(StudyFile whole, int64_t fold) {
  whole.fold = whole.tune.fold = fold;
  whole.tune.folds = whole.design.folds;
  std::erase_if(whole.seeds, [&](int64_t seed) { return seed % whole.design.folds != fold; });
  return whole;
}

}  // namespace ablate
