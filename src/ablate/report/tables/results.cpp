#include <algorithm>
#include <functional>

#include "ablate/base/error.h"
#include "ablate/report/prose.h"
#include "ablate/report/tables/cells.h"
#include "ablate/report/tables/column_names.h"

namespace ablate {
namespace {

// Those of all the settings, in the order in which they first come.
std::vector<std::string> reference_names(const Comparison& comparison) {
  std::vector<std::string> names;
  for (const StudyOutcome* study : settings_or_whole(comparison.study)) {
    for (const ReferenceOutcome& reference : study->references) {
      if (std::ranges::count(names, reference.name) == 0) names.push_back(reference.name);
    }
  }
  return names;
}

std::optional<double> reference_value(const Comparison& comparison, const std::string& name) {
  if (comparison.unit == AverageUnit::kRelativeGain) return std::nullopt;
  if (!comparison.settings.empty()) {
    std::vector<double> values;
    values.reserve(comparison.settings.size());
    for (const Comparison& setting : comparison.settings)
      values.push_back(reference_value(setting, name).value_or(NAN));
    return summarize(values).mean;
  }
  const auto reference = std::ranges::find(comparison.study.references, name, &ReferenceOutcome::name);
  if (reference == comparison.study.references.end()) return std::nullopt;
  const auto found = reference->metrics.find(comparison.study.metric);
  return found == reference->metrics.end() ? std::nullopt : found->second;
}

// A mean that leaves out a seed, or that does not compare, wins nothing. Those that read the same win together.
void mark_best(ReportColumn& column, const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  std::vector<size_t> rivals;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const VariantOutcome& variant = study.variants[i];
    const VariantComparison& row = comparison.variants[i];
    if (row.summary.mean && row.counted >= std::ssize(variant.runs) && variant.incomparable.empty() &&
        variant.leak.empty())
      rivals.push_back(i);
  }
  if (rivals.size() < 2) return;
  const size_t best = std::ranges::max(
      rivals, {}, [&](size_t i) { return (study.higher_is_better ? 1 : -1) * *comparison.variants[i].summary.mean; });
  for (const size_t i : rivals) column.cells[i].best = column.cells[i].text == column.cells[best].text;
}

// The columns of one metric, in one setting or on average.
class MetricColumns {
 public:
  MetricColumns(const Comparison& comparison, const CellWriter& cells, std::vector<std::string> references)
      : comparison_(comparison), study_(comparison.study), cells_(cells), references_(std::move(references)) {}

  ReportColumn result(std::string title, bool with_sd, bool with_marks) const {
    ReportColumn column = each_variant(std::move(title), [&](size_t i) {
      ReportCell cell = cells_.mean(study_.variants[i], comparison_.variants[i].summary);
      if (!with_sd) cell.spread.clear();
      return with_marks ? marked(cell, comparison_.variants[i].verdict) : cell;
    });
    mark_best(column, comparison_);
    for (const std::string& name : references_)
      column.cells.push_back(cells_.value(reference_value(comparison_, name)));
    return column;
  }

  // `marks_delta` where no column has the verdict.
  ReportColumn named(const std::string& name, bool marks_delta) const {
    if (const Cost* cost = find_cost(name)) return cost_column(*cost);
    const auto of_row = [&](std::string title, const std::function<ReportCell(const VariantComparison&)>& cell_of) {
      ReportColumn column = each_variant(std::move(title), [&](size_t i) {
        return comparison_.variants[i].verdict && !is_baseline(i) ? cell_of(comparison_.variants[i]) : ReportCell();
      });
      column.continues = true;
      return column;
    };
    if (name == "delta" || name == "delta_ci") {
      const bool is_gain = comparison_.unit == AverageUnit::kRelativeGain;
      const std::string title = is_gain                                               ? cells_.title("average gain, %")
                                : cells_.for_paper() && !comparison_.settings.empty() ? "Average Δ"
                                                                                      : cells_.delta_title();
      ReportColumn column =
          of_row(name == "delta" ? title : strf("{} ± {}", title, cells_.interval_title()), [&](const auto& row) {
            const ReportCell cell = name == "delta" ? cells_.delta(row.test) : cells_.delta_with_reach(row.test);
            return marks_delta ? marked(cell, row.verdict) : cell;
          });
      column.continues = !is_gain;
      return marks_delta ? with_twins(std::move(column)) : column;
    }
    if (name == "ci")
      return of_row(cells_.interval_title(), [&](const auto& row) { return cells_.interval(row.test); });
    if (name == "p") return of_row("p", [&](const auto& row) { return cells_.p(row.test.p); });
    if (name == "p_holm")
      return of_row(cells_.corrected_title(), [&](const auto& row) { return cells_.p(row.p_holm); });
    if (name == "verdict") {
      ReportColumn column =
          with_twins(of_row(cells_.title(name), [](const auto& row) { return verdict_cell(row.verdict); }));
      column.align = Align::kLeft;
      column.cells.resize(column.cells.size() + references_.size(), {"reference"});
      return column;
    }
    return about_variant(name);
  }

 private:
  bool is_baseline(size_t i) const { return study_.variants[i].same_as == study_.variants.front().name; }

  ReportColumn each_variant(std::string title, const std::function<ReportCell(size_t)>& cell_of) const {
    ReportColumn column = {std::move(title)};
    for (size_t i = 0; i < study_.variants.size(); ++i) column.cells.push_back(cell_of(i));
    return column;
  }

  ReportColumn with_twins(ReportColumn column) const {
    for (size_t i = 1; i < study_.variants.size(); ++i) {
      if (is_baseline(i)) column.cells[i] = {"= baseline"};
    }
    return column;
  }

  ReportColumn cost_column(const Cost& cost) const {
    std::string title = cost.title(study_.variants.front());
    if (cells_.style() == TableStyle::kTerminal && title.starts_with("train ")) title.erase(0, title.find(' ') + 1);
    ReportColumn column = each_variant(cells_.title(title), [&](size_t i) {
      const std::string text = cost.text(comparison_, i);
      return text.empty() ? cells_.absent() : ReportCell{text};
    });
    column.minor = true;
    return column;
  }

  ReportColumn about_variant(const std::string& name) const {
    if (name == "sd")
      return each_variant("SD", [&](size_t i) { return cells_.value(comparison_.variants[i].summary.sd); });
    if (name == "step")
      return each_variant(cells_.title("step's ") + cells_.delta_title(), [&](size_t i) { return step_cell(i); });
    if (name == "seeds") {
      return each_variant(cells_.title(study_.design.folds > 0 ? "runs" : "seeds"), [&](size_t i) {
        const int64_t counted = comparison_.variants[i].counted;
        const int64_t planned = std::ssize(study_.variants[i].runs);
        const bool varies = study_.design.min_seeds > 0 || study_.design.made_elsewhere;
        return ReportCell{varies && counted >= planned ? std::to_string(counted) : strf("{}/{}", counted, planned)};
      });
    }
    ReportColumn column =
        each_variant(cells_.title(name), [&](size_t i) { return ReportCell{study_.variants[i].changes}; });
    column.align = Align::kLeft;
    return column;
  }

  ReportCell step_cell(size_t i) const {
    const auto step = std::ranges::find_if(
        comparison_.pairs, [&](const PairComparison& pair) { return pair.is_step && pair.variant == i; });
    return step == comparison_.pairs.end() ? ReportCell() : marked(cells_.delta(step->test), step->verdict);
  }

  const Comparison& comparison_;
  const StudyOutcome& study_;
  CellWriter cells_;
  std::vector<std::string> references_;
};

class ResultsBuilder {
 public:
  ResultsBuilder(const Comparison& comparison, const ColumnNames& names, TableStyle style)
      : comparison_(comparison), names_(names), style_(style), references_(reference_names(comparison)) {}

  ReportTable build() {
    ReportColumn first = {CellWriter(comparison_, style_).title("variant"), Align::kLeft};
    for (const VariantOutcome& variant : comparison_.study.variants) first.cells.push_back({variant.title()});
    for (const std::string& name : references_) first.cells.push_back({name});
    table_.columns = {first};
    table_.reference_rows = references_.size();
    for (const std::string& name : names_) add(name);
    return std::move(table_);
  }

 private:
  bool has(const std::string& name) const { return std::ranges::count(names_, name) > 0; }
  MetricColumns columns_of(const Comparison& comparison) const {
    return {comparison, CellWriter(comparison, style_), references_};
  }

  void add(const std::string& name) {
    const ColumnSource source = source_of(comparison_, name);
    if (source.part == "variant") return;
    if (source.part == "settings") {
      for (const Comparison& setting : comparison_.settings) add_setting(setting);
    } else if (source.part == "setting") {
      add_setting(*source.comparison);
    } else if (source.part == "result" || source.part == "mean") {
      add_result(*source.comparison, source.part == "result");
    } else {
      ReportColumn& column = table_.columns.emplace_back(
          columns_of(*source.comparison).named(source.part, !has(source.prefix + "verdict")));
      if (!source.prefix.empty()) column.title = source.comparison->study.metric + " " + column.title;
    }
  }

  void add_setting(const Comparison& setting) {
    const bool metrics_differ = comparison_.unit == AverageUnit::kRelativeGain;
    const std::string metric = style_ == TableStyle::kPaper ? setting.study.metric : strf("({})", setting.study.metric);
    const MetricColumns columns(setting, CellWriter(setting, style_, &comparison_), references_);
    table_.columns.push_back(columns.result(setting.study.setting + (metrics_differ ? " " + metric : ""), true, true));
  }

  void add_result(const Comparison& of, bool with_sd) {
    const bool is_main = &of == &comparison_;
    const std::string prefix = is_main ? "" : of.study.metric + ".";
    const bool is_told = has(prefix + "verdict") || has(prefix + "delta") || has(prefix + "delta_ci");
    std::string title = of.study.metric;
    if (!of.settings.empty()) {
      title = CellWriter(of, style_)
                  .title(of.unit == AverageUnit::kRelativeGain ? "average gain, %"
                         : is_main && has("settings")          ? "average"
                                                               : "average " + title);
    }
    table_.columns.push_back(columns_of(of).result(title, with_sd, !is_told));
  }

  const Comparison& comparison_;
  const ColumnNames& names_;
  TableStyle style_;
  std::vector<std::string> references_;
  ReportTable table_;
};

}  // namespace

ReportTable results_table(const Comparison& comparison, const ColumnNames& names, TableStyle style) {
  const ColumnNames known = standard_names(comparison.study, names);
  ReportTable table = ResultsBuilder(comparison, known, style).build();
  table.caption = describe_results(comparison, known, style);
  table.legend = describe_marks(table, comparison);
  return table;
}

}  // namespace ablate
