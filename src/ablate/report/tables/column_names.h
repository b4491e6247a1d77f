#pragma once

#include <string>

#include "ablate/report/tables/tables.h"

// What the name of a column of the results stands for.
namespace ablate {

// A size, a cost or the learning rate.
struct Cost {
  const char* name;
  std::string (*title)(const VariantOutcome& baseline);
  std::string (*text)(const Comparison& comparison, size_t variant);  // empty if it is not recorded
};

const Cost* find_cost(const std::string& name);

struct ColumnSource {
  const Comparison* comparison;  // the whole one, a further metric's or a setting's
  std::string part;              // "result" for a metric's name, "setting" for a setting's, and else the bare name
  std::string prefix;            // as in "arc.accuracy.", for a part of a further metric
};

// With each other spelling replaced. Throws InputError for a name that is no column of this study.
ColumnNames standard_names(const StudyOutcome& study, ColumnNames names);
// Of a standard name.
ColumnSource source_of(const Comparison& comparison, const std::string& name);

// A table's caption, and its legend.
std::string describe_results(const Comparison& comparison, const ColumnNames& names, TableStyle style);
std::string describe_marks(const ReportTable& table, const Comparison& comparison);

}  // namespace ablate
