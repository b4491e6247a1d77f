#include <algorithm>
#include <array>
#include <map>

#include "ablate/base/text.h"
#include "ablate/report/drawing/axes.h"
#include "ablate/report/figures/figures.h"
#include "ablate/report/further.h"

namespace ablate {
namespace {

// Blue for better, orange for worse, green for equivalent, and black otherwise.
size_t pen_of(std::optional<Verdict> verdict) {
  constexpr std::array<size_t, 5> kPens = {1, 2, 3, 0, 0};
  return verdict ? kPens.at(static_cast<size_t>(*verdict)) : 0;
}

ChartPoint mean_at(double x, const Summary& summary) {
  const double mean = summary.mean.value_or(NAN);
  return {x, mean, mean - summary.sd.value_or(NAN), mean + summary.sd.value_or(NAN)};
}

// The seeds that survived would flatter it, and a figure travels without the table's notes.
bool has_failed_seed(const VariantOutcome& variant) { return std::ranges::any_of(variant.runs, &RunOutcome::failed); }

bool is_left_out(const VariantOutcome& variant) { return has_failed_seed(variant) || !variant.incomparable.empty(); }

std::string describe_omissions(const StudyOutcome& study) {
  const auto count = std::ranges::count_if(study.variants, has_failed_seed);
  return (count == 0 ? "" : strf(" Left out: {} with a seed that diverged or crashed.", count_of(count, "variant"))) +
         describe_incomparable(study);
}

// Some keys take a share or a count, and to others 0 means "automatic" or "off".
bool is_one_scale(const std::string& key, double least, double greatest) {
  if (key == "data.sample") return greatest <= 1 ? least > 0 : least > 1;
  if (key == "train.warmup") return greatest < 1 || least >= 1;
  constexpr std::array<std::string_view, 6> kZeroIsSpecial = {"train.clip",     "train.patience",  "train.steps",
                                                              "model.kv_heads", "model.ffn_width", "model.head_size"};
  return least > 0 || std::ranges::count(kZeroIsSpecial, key) == 0;
}

void add_forest(Section& section, const Comparison& comparison, const std::string& name, const std::string& title) {
  const StudyOutcome& study = comparison.study;
  std::map<int64_t, double> baseline;
  for (const RunOutcome& run : study.variants.front().runs) {
    if (run.value) baseline[run.seed] = *run.value;
  }
  Forest forest = {
      strf("difference in {} ({} is better)", metric_title(study), study.higher_is_better ? "higher" : "lower"),
      study.equivalent_within.value_or(0)};
  std::string csv = csv_line({"variant", "seed", "difference", "ci_low", "ci_high", "verdict"});
  for (size_t i = 1; i < study.variants.size(); ++i) {
    const VariantComparison& result = comparison.variants[i];
    if (study.variants[i].same_as == study.variants.front().name || !study.variants[i].incomparable.empty()) continue;
    const Interval ci = result.test.ci.value_or(Interval{NAN, NAN});
    ForestRow row = {study.variants[i].name,
                     std::string(verdict_name(*result.verdict)),
                     result.test.delta.value_or(NAN),
                     ci.low,
                     ci.high,
                     {},
                     pen_of(result.verdict)};
    csv += csv_line({row.name, "mean", csv_number(row.value), csv_number(ci.low), csv_number(ci.high), row.remark});
    for (const RunOutcome& run : study.variants[i].runs) {
      if (!run.value || !baseline.contains(run.seed)) continue;
      row.dots.push_back(*run.value - baseline[run.seed]);
      csv += csv_line({row.name, std::to_string(run.seed), csv_number(row.dots.back()), "", "", ""});
    }
    forest.rows.push_back(std::move(row));
  }
  if (std::ranges::all_of(forest.rows, [](const ForestRow& row) { return row.dots.empty(); })) return;
  Figure figure = {
      name, title,
      strf("The mean difference with its {:g}% interval. Each open dot is one seed.", 100 * (1 - study.alpha))};
  figure.caption += describe_incomparable(study);
  if (forest.margin > 0) figure.caption += strf(" The shaded strip is the margin of ±{:g}.", forest.margin);
  if (forest.rows.size() > Forest::kMostRows)
    figure.caption += strf(" The {} largest of {} are drawn; the CSV has all.", Forest::kMostRows, forest.rows.size());
  figure.drawing = draw_forest(forest, figure.title);
  figure.drawing.csv = csv;
  section.figures.push_back(figure);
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
    if (!row.summary.mean || !variant.same_as.empty() || is_left_out(variant)) continue;
    size_t style = std::ranges::find(featured, i) - featured.begin();
    if (!by_name && i > 0) style = 1 + static_cast<size_t>(*row.verdict);
    const std::string name = by_name || i == 0 ? variant.name : std::string(verdict_name(*row.verdict));
    Series& series = by_style.try_emplace(style, Series{name, style, Series::Form::kDots}).first->second;
    series.points.emplace_back(mean_at(variant.flops, row.summary)).label = variant.name;
    flops.push_back(variant.flops);
  }
  if (flops.size() < 2) return;
  Chart chart = {"forward FLOPs per example", metric_title(study), spans_ratio(flops, 10)};
  for (const auto& [style, series] : by_style) chart.series.push_back(series);
  const std::string title = "Result against cost";
  section.figures.push_back({"flops", title,
                             "Each variant's mean, ± one standard deviation over seeds." + describe_omissions(study),
                             draw_chart(chart, title)});
}

// A line for each combination of the other keys. Empty unless the key takes several numbers.
Chart dose_chart(const Comparison& comparison, const Provenance& provenance, size_t axis) {
  const StudyOutcome& study = comparison.study;
  Chart chart = {
      .y_title = metric_title(study), .level = comparison.variants.front().summary.mean, .level_name = "baseline"};
  std::map<double, std::string> doses;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const auto cell = provenance.grid.find(study.variants[i].name);
    if (cell == provenance.grid.end() || axis >= cell->second.size()) continue;
    const auto& [key, text] = cell->second[axis];
    const std::optional<double> dose = parse_number(text);
    if (!dose) return {};
    chart.x_title = key;
    doses[*dose] = text;
    if (!comparison.variants[i].summary.mean || is_left_out(study.variants[i])) continue;
    std::vector<std::string> others;
    for (const auto& [other, value] : cell->second) {
      if (other != key) others.push_back(other.substr(other.find('.') + 1) + "=" + value);
    }
    const std::string name = others.empty() ? "grid" : join(others);
    auto series = std::ranges::find(chart.series, name, &Series::name);
    if (series == chart.series.end())
      series = chart.series.insert(series, {name, chart.series.size() + 1, Series::Form::kLineWithBars});
    series->points.emplace_back(mean_at(*dose, comparison.variants[i].summary)).label = study.variants[i].name;
  }
  if (doses.size() < 2 || !is_one_scale(chart.x_title, doses.begin()->first, doses.rbegin()->first)) return {};
  for (Series& series : chart.series) std::ranges::sort(series.points, {}, &ChartPoint::x);
  chart.x_ticks.assign(doses.begin(), doses.end());
  // Doses that grow by a factor, and not by a step, are evenly spaced on a logarithmic axis.
  const auto& ticks = chart.x_ticks;
  chart.log_x = ticks.back().first - ticks[ticks.size() - 2].first > 2.5 * (ticks[1].first - ticks[0].first);
  return chart;
}

void add_dose_responses(Section& section, const Comparison& comparison, const Provenance& provenance) {
  constexpr size_t kMostLines = 2 * SeriesStyle::kColors;
  const size_t axes = provenance.grid.empty() ? 0 : provenance.grid.begin()->second.size();
  for (size_t axis = 0; axis < axes; ++axis) {
    Chart chart = dose_chart(comparison, provenance, axis);
    std::string caption =
        "Each cell of the grid: its mean, ± one standard deviation over seeds." + describe_omissions(comparison.study);
    if (chart.series.size() > kMostLines) {
      caption += strf(" The first {} of {} lines are drawn.", kMostLines, chart.series.size());
      chart.series.resize(kMostLines);
    }
    add_chart(section, {"dose-" + chart.x_title, "Response to " + chart.x_title, caption}, chart);
  }
}

}  // namespace

Section effect_figures(const Comparison& comparison, const Evidence& evidence) {
  Section section = {"Effects"};
  add_forest(section, comparison, "forest", "Difference from the baseline");
  for (const Comparison* further : featured_metrics(comparison))
    add_forest(section, *further, "forest-" + further->study.metric, "Difference in " + metric_title(further->study));
  add_cost(section, comparison);
  add_dose_responses(section, comparison, evidence.provenance);
  return section;
}

}  // namespace ablate
