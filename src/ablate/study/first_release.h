#pragma once

#include "ablate/io/store.h"
#include "ablate/study/study.h"

// What becomes of a study that release 0.1 began, which checked less.
namespace ablate {

struct StudyOutcome;

// For an outline from its study.json. It only warned of numbers that do not compare, and still gave them a verdict.
void amend_first_release_outline(StudyOutcome& outline);

// For a variant that equals the baseline: its warning if that release let it into this folder, and else nothing.
std::optional<std::string> excuse_baseline_twin(const Store& store, const Variant& variant);

}  // namespace ablate
