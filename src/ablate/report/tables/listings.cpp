#include <algorithm>
#include <functional>
#include <map>

#include "ablate/base/text.h"
#include "ablate/report/format.h"
#include "ablate/report/prose.h"
#include "ablate/report/tables/tables.h"

namespace ablate {

std::string absence_of(const RunOutcome& run) {
  return std::string(run.state == RunState::kFinished ? "undefined" : run_state_name(run.state));
}

std::optional<TextTable> variants_table(const StudyOutcome& study) {
  std::vector<TextTable::Column> columns;
  std::vector<std::vector<TextTable::Cell>> rows(study.variants.size());
  const auto add = [&](const TextTable::Column& column, const std::function<std::string(const VariantOutcome&)>& text_of) {
    if (std::ranges::all_of(study.variants, &std::string::empty, text_of)) return;
    columns.push_back(column);
    for (size_t i = 0; i < rows.size(); ++i) rows[i].emplace_back(text_of(study.variants[i]));
  };
  const auto add_count = [&](const char* title, int64_t VariantOutcome::* count) {
    add({title, Align::kRight}, [&](const auto& row) { return row.parameters > 0 ? std::to_string(row.*count) : ""; });
  };
  add({"variant"}, &VariantOutcome::name);
  add({"label"}, &VariantOutcome::label);
  add({"changes"}, &VariantOutcome::changes);
  if (study.settings.empty()) {
    add_count("parameters", &VariantOutcome::parameters);
    add_count("trainable", &VariantOutcome::trainable);
    add({"forward FLOPs per example", Align::kRight},
        [](const auto& row) { return row.flops > 0 ? human_count(row.flops) : ""; });
    add({"learning rate", Align::kRight},
        [](const auto& row) { return row.lr ? strf("{:g}{}", *row.lr, row.tuned ? " (tuned)" : "") : ""; });
  }
  if (columns.size() < 2) return std::nullopt;
  TextTable table(columns);
  for (std::vector<TextTable::Cell>& row : rows) table.add_row(std::move(row));
  return table;
}

TextTable seeds_table(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  std::map<int64_t, size_t> places;
  for (const VariantOutcome& variant : study.variants) {
    for (const RunOutcome& run : variant.runs) places[run.seed];
  }
  // Runs that were made elsewhere may each have a seed of their own.
  const bool by_seed = std::ssize(places) <= 2 * most_runs(study);
  std::vector<TextTable::Column> columns = {{"variant"}};
  if (by_seed) {
    for (auto& [seed, place] : places) {
      place = columns.size();
      columns.push_back({run_title(study, seed), Align::kRight});
    }
  } else {
    for (int64_t run = 1; run <= most_runs(study); ++run) columns.push_back({strf("run {}", run), Align::kRight});
  }
  TextTable table(columns);
  const int decimals = metric_decimals(comparison);
  for (const VariantOutcome& variant : study.variants) {
    std::vector<TextTable::Cell> cells(columns.size(), "");
    cells[0] = variant.title();
    for (size_t i = 0; i < variant.runs.size(); ++i) {
      const RunOutcome& run = variant.runs[i];
      cells[by_seed ? places[run.seed] : i + 1] = run.value ? format_number(run.value, decimals) : absence_of(run);
    }
    table.add_row(std::move(cells));
  }
  return table;
}

}  // namespace ablate
