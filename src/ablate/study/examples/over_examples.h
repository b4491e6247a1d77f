#pragma once

#include "ablate/io/store.h"
#include "ablate/report/outcome.h"

// `compare.over: [seeds, examples]`
namespace ablate {

struct Study;

// Throws InputError when the study asks for it, and its metric has no score by example.
void check_over_examples(const Study& study);

// Gives a finished run its jackknife for each compared metric that allows one, if the study asks for it.
void read_jackknife(RunOutcome& run, const Store& store, const std::string& folder, const StudyOutcome& study);

}  // namespace ablate
