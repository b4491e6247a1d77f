#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ablate/report/comparison.h"
#include "ablate/report/tables/report_table.h"

// The tables that every form of the report shares. docs/report.md lists the columns' names.
namespace ablate {

using ColumnNames = std::vector<std::string>;

enum class TableStyle : uint8_t {
  kFull,
  kTerminal,  // the training columns say only their units
  kPaper,     // fewer digits, and symbols for titles
};

// A row for each variant and each reference. Throws InputError for a name that is no column of this study.
ReportTable results_table(const Comparison& comparison, const ColumnNames& names, TableStyle style = TableStyle::kFull);
// Why a study cannot have this column, with a hint; or nothing.
std::optional<std::string> fault_of_column(const StudyOutcome& study, const std::string& name);

// Design::columns, without those that it lacks, as a setting lacks the others' columns.
ColumnNames chosen_columns(const StudyOutcome& study);
// Those of `costs` that the study records, and then the seeds if they vary, the result and its test.
ColumnNames usual_columns(const Comparison& comparison, ColumnNames costs);
// Takes out of `costs` those that the study does not record, or that would read the same in every row, and gives
// sentences that say the latter, or "".
std::string fold_shared_costs(const Comparison& comparison, ColumnNames& costs);
// For a paper: from the fullest choice to the narrowest.
std::vector<ColumnNames> paper_columns(const Comparison& comparison);

// What the design adds: settings, a ladder's steps, pairs, a grid's effects, and scaling.
std::vector<ReportTable> design_tables(const Comparison& comparison, TableStyle style = TableStyle::kFull);
std::vector<ReportTable> scaling_tables(const Comparison& comparison, TableStyle style);
// For one of Comparison::also: without the costs of training, which the main table has.
ReportTable further_table(const Comparison& further);
// The main metric and the featured ones side by side, and then the design's tables.
std::vector<ReportTable> added_tables(const Comparison& comparison);

// Absent if nothing but the variants' names is known.
std::optional<TextTable> variants_table(const StudyOutcome& study);
TextTable seeds_table(const Comparison& comparison);

// What stands in place of a run's value.
std::string absence_of(const RunOutcome& run);

}  // namespace ablate
