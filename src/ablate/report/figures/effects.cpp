#include <algorithm>
#include <map>

#include "ablate/base/text.h"
#include "ablate/report/drawing/axes.h"
#include "ablate/report/figures/figures.h"
#include "ablate/report/prose.h"

namespace ablate {
namespace {

void add_differences_forest(Section& section, const Comparison& comparison, const std::string& name,
                            const std::string& title) {
  const StudyOutcome& study = comparison.study;
  std::map<int64_t, double> baseline;
  for (const RunOutcome& run : study.variants.front().runs) {
    if (run.value) baseline[run.seed] = *run.value;
  }
  Forest forest = {difference_title(study), study.equivalent_within.value_or(0)};
  std::string csv = csv_line({"variant", "seed", "difference", "ci_low", "ci_high", "verdict"});
  bool has_dots = false;
  for (size_t i = 1; i < study.variants.size(); ++i) {
    const VariantOutcome& variant = study.variants[i];
    const VariantComparison& result = comparison.variants[i];
    if (variant.same_as == study.variants.front().name || !variant.incomparable.empty()) continue;
    ForestRow row = forest_row(variant.title(), result.test, style_of(result.verdict));
    row.remark = verdict_name(*result.verdict);
    csv +=
        csv_line({variant.name, "mean", csv_number(row.value), csv_number(row.low), csv_number(row.high), row.remark});
    for (const RunOutcome& run : variant.runs) {
      if (!run.value || !baseline.contains(run.seed) || result.test.kind == TestKind::kWelch) continue;
      row.dots.push_back(*run.value - baseline[run.seed]);
      csv += csv_line({variant.name, std::to_string(run.seed), csv_number(row.dots.back()), "", "", ""});
      has_dots = true;
    }
    forest.rows.push_back(std::move(row));
  }
  std::string caption =
      strf("The mean difference{} with its {:g}% interval.",
           comparison.settings.empty() ? "" : ", averaged over the settings,", 100 * (1 - study.alpha));
  if (has_dots) caption += strf(" Each open dot is one {}.", study.design.folds > 0 ? "run" : "seed");
  add_forest(section, {name, title, caption + describe_incomparable(study)}, forest, csv);
}

void add_pairs_forest(Section& section, const Comparison& comparison, bool of_steps) {
  Forest forest = {difference_title(comparison.study), comparison.study.equivalent_within.value_or(0)};
  for (const PairComparison& pair : comparison.pairs) {
    if (pair.is_step != of_steps) continue;
    const std::string name =
        of_steps ? "+ " + comparison.study.variants[pair.variant].title() : pair_title(comparison, pair);
    forest.rows.emplace_back(forest_row(name, pair.test, style_of(pair.verdict))).remark = verdict_name(*pair.verdict);
  }
  add_forest(section,
             of_steps ? Figure{"ladder", "Each step of the ladder",
                               "What a step adds to the one before it, with its interval."}
                      : Figure{"pairs", "Pairs", "The first variant minus the second, with its interval."},
             forest);
}

void add_cost(Section& section, const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  const std::vector<size_t> featured = featured_variants(comparison);
  const bool by_name = describe_featured(comparison).empty();
  std::map<size_t, Series> by_style;
  std::vector<double> flops;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const VariantOutcome& variant = study.variants[i];
    const VariantComparison& row = comparison.variants[i];
    if (!row.summary.mean || !variant.same_as.empty() || is_left_out(variant) || variant.flops <= 0) continue;
    size_t style = std::ranges::find(featured, i) - featured.begin();
    if (!by_name && i > 0) style = 1 + static_cast<size_t>(*row.verdict);
    const std::string name = by_name || i == 0 ? variant.title() : std::string(verdict_name(*row.verdict));
    Series& series = by_style.try_emplace(style, Series{name, style, Series::Form::kDots}).first->second;
    series.points.emplace_back(mean_at(variant.flops, row.summary)).label = variant.name;
    flops.push_back(variant.flops);
  }
  if (flops.size() < 2) return;
  Chart chart = {"forward FLOPs per example", metric_title(study), spans_ratio(flops, 10)};
  for (const auto& [style, series] : by_style) chart.series.push_back(series);
  add_whole_chart(section,
                  {"flops", "Result against cost",
                   "Each variant's mean, ± one standard deviation over seeds." + describe_omissions(study)},
                  chart);
}

}  // namespace

Section effect_figures(const Comparison& comparison) {
  Section section = {"Effects"};
  add_differences_forest(section, comparison, "forest", "Difference from the baseline");
  add_setting_figures(section, comparison);
  for (const Comparison* further : featured_metrics(comparison))
    add_differences_forest(section, *further, "forest-" + further->study.metric,
                           "Difference in " + metric_title(further->study));
  for (const bool of_steps : {true, false}) add_pairs_forest(section, comparison, of_steps);
  if (comparison.settings.empty()) add_cost(section, comparison);
  add_grid_figures(section, comparison);
  return section;
}

}  // namespace ablate
