#include <algorithm>

#include "ablate/base/parallel.h"
#include "ablate/base/text.h"
#include "ablate/report/drawing/svg.h"
#include "ablate/report/figures/figures.h"
#include "ablate/report/run_table.h"

namespace ablate {
namespace {

using Curve = std::vector<ChartPoint>;

// A run that diverged would drag the mean off the chart, and one that has just begun would cut it short.
std::vector<int64_t> seeds_to_draw(const VariantOutcome& variant) {
  std::vector<int64_t> finished;
  std::vector<int64_t> begun;
  for (const RunOutcome& run : variant.runs) {
    if (run.state == RunState::kFinished) finished.push_back(run.seed);
    if (run.unfinished() && run.step) begun.push_back(run.seed);
  }
  return finished.empty() ? begun : finished;
}

std::vector<Curve> read_curves(const std::string& text, const std::vector<std::string>& names) {
  RunTable table(text);
  const size_t step = table.column("step");
  std::vector<size_t> columns;
  columns.reserve(names.size());
  for (const std::string& name : names) columns.push_back(table.column(name));
  std::vector<Curve> curves(names.size());
  while (table.next()) {
    const double x = table.number(step);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (const double y = table.number(columns[i]); std::isfinite(x + y)) curves[i].push_back({x, y});
    }
  }
  return curves;
}

// Averages neighbouring points, so that the band shows seeds and not batches.
std::vector<Curve> smoothed(std::vector<Curve> runs) {
  constexpr size_t kMostPoints = 80;
  std::erase_if(runs, [](const Curve& run) { return run.empty(); });
  if (runs.empty()) return {};
  const size_t length = std::ranges::max(runs, {}, &Curve::size).size();
  const size_t stride = (length + kMostPoints - 1) / kMostPoints;
  for (Curve& run : runs) {
    Curve means;
    for (size_t first = 0; std::min(first + stride, length) <= run.size() && first < length; first += stride) {
      const size_t end = std::min(first + stride, length);
      ChartPoint sum;
      for (size_t i = first; i < end; ++i) sum = {sum.x + run[i].x, sum.y + run[i].y};
      means.push_back({sum.x / static_cast<double>(end - first), sum.y / static_cast<double>(end - first)});
    }
    run = std::move(means);
  }
  return runs;
}

}  // namespace

Section learning_curves(const Comparison& comparison, const Evidence& evidence) {
  const StudyOutcome& study = comparison.study;
  const std::vector<std::string> columns = {"loss", "validation_" + study.metric};
  std::vector<Chart> charts = {{"step", "training loss"}, {"step", "validation " + study.metric}};
  const std::vector<size_t> featured = featured_variants(comparison);
  bool leaves_out = false;
  for (size_t style = 0; style < featured.size(); ++style) {
    const VariantOutcome& variant = study.variants[featured[style]];
    const std::vector<int64_t> seeds = seeds_to_draw(variant);
    leaves_out = leaves_out || seeds.size() < variant.runs.size();
    std::vector runs(charts.size(), std::vector<Curve>(seeds.size()));
    parallel_for(std::ssize(seeds), [&](int64_t i) {
      std::vector<Curve> curves = read_curves(evidence.read(variant.name, seeds[i], "metrics.csv"), columns);
      for (size_t chart = 0; chart < charts.size(); ++chart) runs[chart][i] = std::move(curves[chart]);
    });
    for (size_t chart = 0; chart < charts.size(); ++chart)
      charts[chart].series.push_back(
          {variant.name, style, Series::Form::kBand, band_of(smoothed(std::move(runs[chart])))});
  }
  Section section = {.title = "Learning curves", .paragraphs = describe_featured(comparison)};
  if (leaves_out) {
    section.paragraphs.emplace_back(
        "Seeds that diverged or crashed are left out. Unfinished ones are drawn only for a variant with none "
        "finished.");
  }
  const std::string caption =
      "The mean over seeds, and a band from the lowest seed to the highest. After one stops early, both are of the "
      "others." +
      describe_incomparable(study);
  for (Chart& chart : charts) {
    std::vector<double> values;
    for (const Series& series : chart.series) {
      for (const ChartPoint& point : series.points) values.push_back(point.y);
    }
    chart.log_y = (&chart == &charts.front() || !study.higher_is_better) && spans_ratio(values, 30);
  }
  const char* units =
      study.metric == "bits_per_byte" ? " It is for each token, so it does not compare across tokenizers." : "";
  add_chart(section, {"training-loss", "Training loss", caption + " Neighbouring steps are averaged." + units},
            charts[0]);
  add_chart(section, {"validation", "Validation " + study.metric, caption}, charts[1]);
  return section;
}

}  // namespace ablate
