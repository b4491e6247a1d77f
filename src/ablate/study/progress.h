#pragma once

#include "ablate/report/outcome.h"

// How far a study has come, in all of its settings.
namespace ablate {

// What `ablate status` prints.
std::string render_progress(const StudyOutcome& study, bool color);

bool has_run_in_state(const StudyOutcome& study, RunState state);
// Whether `ablate run` would find no run, evaluation or knockout to do.
bool is_all_done(const StudyOutcome& study);

}  // namespace ablate
