#pragma once

#include "ablate/report/outcome.h"
#include "ablate/study/run/run_options.h"
#include "ablate/study/study.h"

namespace ablate {

// Does whatever the study's folder lacks, writes the reports, and gives what they say.
StudyOutcome run_study(const Study& study, const RunOptions& options);

}  // namespace ablate
