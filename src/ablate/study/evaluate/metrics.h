#pragma once

#include "ablate/report/outcome.h"
#include "ablate/study/study.h"

// What is compared beside a study's own metric: those of compare.also, and all of its entries'.
namespace ablate {

// Whether the name is written as ENTRY.METRIC.
inline bool is_entry_metric(const std::string& name) { return name.find('.') != std::string::npos; }
// Whether compare.metric or compare.also names it.
bool is_compared(const Study& study, const std::string& metric);

// These two throw InputError. The first reads no data, and the second needs the entries loaded.
void check_compared_names(const Study& study, const TaskFormat& task);
void check_compared_metrics(const Study& study);

// Gives the outline its further metrics, and an entry's for its main one if compare.metric names that.
void add_further_metrics(const Study& study, StudyOutcome& outline);

}  // namespace ablate
