#pragma once

#include "ablate/study/study.h"

namespace ablate {

// For a study with `command`: checks its keys, reads its script's files, and gives it its metric and its variants, each
// with its candidates. Throws InputError.
void add_command_variants(Study& study);

// Throws InputError if a setting of `across` has a param whose name is a slip for one of the study's.
void check_params_of_settings(const StudyFile& whole);

// Throws InputError if a study with no `command` has keys that only go with one.
void refuse_command_keys(const StudyFile& file);

}  // namespace ablate
