#pragma once

#include <vector>

#include "ablate/report/outcome.h"

namespace ablate {

// Those that have runs: its settings, or else the study itself.
std::vector<const StudyOutcome*> settings_or_whole(const StudyOutcome& study);

}  // namespace ablate
