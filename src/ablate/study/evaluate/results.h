#pragma once

#include "ablate/report/comparison.h"
#include "ablate/report/evidence.h"
#include "ablate/study/evaluate/records.h"

// What `evaluate:` adds to a study's reports beside its metrics.
namespace ablate {

// Takes an outcome whose runs have their evaluations, and adds to what becomes results.json and report.md.
void add_evaluations(const std::vector<EvaluationListing>& listings, StudyOutcome& study);
std::vector<Section> evaluation_sections(const std::vector<EvaluationListing>& listings, const Comparison& comparison);

std::string render_evaluation_status(const StudyOutcome& study);
// The state of each entry on each run. Of a run that failed, it is the run's.
std::vector<std::string> evaluation_states(const StudyOutcome& study);
bool has_crashed_evaluations(const StudyOutcome& study);

}  // namespace ablate
