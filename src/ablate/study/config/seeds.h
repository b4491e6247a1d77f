#pragma once

#include "ablate/study/config/study_outline.h"

namespace ablate {

struct StudyFile;

// Reads `seeds` and `folds` into the study's seeds and design, and takes their keys out of `leaves`.
void take_seeds(StudyOutline::Leaves& leaves, StudyFile& study);

}  // namespace ablate
