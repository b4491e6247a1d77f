#pragma once

#include "ablate/study/study.h"

namespace ablate {

// Those that have variants: the study itself, or each fold of each setting.
std::vector<const Study*> leaves_of(const Study& study);

// "S, fold 2" for a part of a study, and "" for a whole one.
std::string part_name(const Study& study);
// What it calls a run or a job, with its setting in front if it has one.
std::string in_setting(const Study& study, const std::string& label);

// The file of one fold, with the seeds that test on it.
StudyFile fold_file(StudyFile whole, int64_t fold);

}  // namespace ablate
