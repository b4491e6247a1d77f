#pragma once

#include "ablate/study/study.h"

namespace ablate {

// Those that have variants: the study itself, or each fold of each setting.
std::vector<const Study*> leaves_of(const Study& study);

// The study itself, or its first fold, which differs from the others only in its rows.
const Study& first_fold(const Study& study);
// The first fold of the setting with this name, or of the first for "". Throws InputError naming `flag`.
const Study& find_setting(const Study& study, const std::string& name, std::string_view flag);

// Whether it is a setting or a fold. A variant may then equal the baseline, as long as it differs in another part.
bool is_part(const Study& study);
// "S, fold 2" for a part of a study, and "" for a whole one.
std::string part_name(const Study& study);
// What it calls a run or a job, with its setting in front if it has one.
std::string in_setting(const Study& study, const std::string& label);

// What `study` starts from: the stage, or if that has settings, the one with its own levels. Throws InputError.
const Study* stage_for(const Study& study, const Study& stage, const Location& where);

// The file of one fold, with the seeds that test on it.
StudyFile fold_file(StudyFile whole, int64_t fold);

}  // namespace ablate
