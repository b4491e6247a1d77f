#pragma once

#include "ablate/study/config/study_outline.h"

namespace ablate {

struct StudyFile;

// Fills the study's variants from `variants`, `leave_one_out`, `ladder` and `grid`, and its design's pairs from the
// ladder and `compare.pairs`, which must have been read.
void read_variants(const StudyOutline& outline, StudyFile& study);

}  // namespace ablate
