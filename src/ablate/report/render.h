#pragma once

#include <string>

#include "ablate/report/comparison.h"

namespace ablate {

// Each rendering ends with a line break and depends on nothing but its arguments.
std::string render_json(const Comparison& comparison);      // results.json
std::string render_markdown(const Comparison& comparison);  // report.md
std::string render_csv(const Comparison& comparison);       // one row a variant
std::string render_tex(const Comparison& comparison);       // booktabs tables for one column of a paper
std::string render_terminal(const Comparison& comparison, bool color = false);

std::string render_runs_csv(const Comparison& comparison);  // one row a run, as `ablate compare` reads them
// Those two tables and the others, as JSON that keeps each cell's type.
std::string render_tables(const Comparison& comparison);

// Each variant's seeds, with their state and progress. Of one setting at a time.
std::string render_status(const StudyOutcome& study, bool color = false);

// Whether standard output is a terminal that takes colour, and NO_COLOR is unset.
bool stdout_takes_color();

}  // namespace ablate
