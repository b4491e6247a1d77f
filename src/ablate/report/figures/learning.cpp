#include <algorithm>
#include <map>

#include "ablate/base/parallel.h"
#include "ablate/base/text.h"
#include "ablate/report/drawing/axes.h"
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

using CurvesBySeed = std::map<int64_t, Curve>;

// One column of metrics.csv, by step, for each featured variant.
struct Recorded {
  std::string name;  // of its figures
  std::string title;
  std::string y_title;
  bool may_be_logarithmic = false;
  std::string remark;  // for the captions
  std::vector<CurvesBySeed> variants;
};

// What the curves are drawn against.
struct CurveAxis {
  std::string suffix;  // of a figure's name
  std::string words;   // that follow its title
  std::string x_title;
  std::vector<double> per_step;  // for each featured variant

  bool is_known() const { return std::ranges::min(per_step) > 0; }
  bool is_shared() const { return std::ranges::max(per_step) <= 1.02 * std::ranges::min(per_step); }
};

std::vector<CurveAxis> curve_axes(const StudyOutcome& study, const std::vector<size_t>& featured) {
  const std::string unit(study.variants.front().training.unit());
  std::vector<CurveAxis> axes = {{"", "", "step"},
                                 {"-by-" + unit, " by " + unit, "training " + unit},
                                 {"-by-flops", " by FLOPs", "training FLOPs"}};
  for (const size_t index : featured) {
    const VariantOutcome& variant = study.variants[index];
    int64_t steps = 0;
    for (const RunOutcome& run : variant.runs) steps = std::max(steps, run.total_steps.value_or(0));
    const double share = steps > 0 ? 1 / static_cast<double>(steps) : 0;
    axes[0].per_step.push_back(1);
    axes[1].per_step.push_back(share * variant.training.amount());
    axes[2].per_step.push_back(share * variant.training.flops);
  }
  std::erase_if(axes, [](const CurveAxis& axis) { return !axis.is_known(); });
  return axes;
}

Curve stretched(Curve curve, double factor) {
  for (ChartPoint& point : curve) point.x *= factor;
  return curve;
}

// Where the baseline has got as far. Between two of its points it is taken as straight.
Curve less_baseline(const Curve& curve, const Curve& baseline) {
  Curve differences;
  auto next = baseline.begin();
  for (const ChartPoint& point : curve) {
    const double rounding = 1e-9 * point.x;
    while (next != baseline.end() && next->x < point.x - rounding) ++next;
    if (next == baseline.end()) break;
    double level = next->y;
    if (next->x > point.x + rounding) {
      if (next == baseline.begin()) continue;
      const ChartPoint& before = *(next - 1);
      level += (before.y - next->y) * (next->x - point.x) / (next->x - before.x);
    }
    differences.push_back({point.x, point.y - level});
  }
  return differences;
}

std::vector<double> heights_of(const Chart& chart, double from_x = 0) {
  std::vector<double> heights;
  for (const Series& series : chart.series) {
    for (const ChartPoint& point : series.points) {
      if (point.x >= from_x) heights.push_back(point.y);
    }
  }
  return heights;
}

// Large differences in the first steps would flatten those that last.
bool cut_transient(Chart& chart) {
  double start = 0;
  for (const Series& series : chart.series) start = std::max(start, series.points.back().x / 10);
  const auto reach = [&](double from_x) {
    std::vector<double> heights = heights_of(chart, from_x);
    heights.push_back(0);
    return std::ranges::max(heights) - std::ranges::min(heights);
  };
  const auto ends_early = [&](const Series& series) { return series.points.back().x < start; };
  if (reach(0) <= 2 * reach(start) || std::ranges::any_of(chart.series, ends_early)) return false;
  for (Series& series : chart.series) std::erase_if(series.points, [&](const ChartPoint& at) { return at.x < start; });
  return true;
}

void add_curves(Section& section, const Recorded& recorded, const CurveAxis& axis,
                const std::vector<std::string>& names) {
  Chart chart = {axis.x_title, recorded.y_title};
  for (size_t style = 0; style < names.size(); ++style) {
    std::vector<Curve> runs;
    for (const auto& [seed, curve] : recorded.variants[style]) runs.push_back(curve);
    chart.series.push_back({names[style], style, Series::Form::kBand,
                            stretched(band_of(smoothed(std::move(runs))), axis.per_step[style])});
  }
  chart.log_y = recorded.may_be_logarithmic && spans_ratio(heights_of(chart), 30);
  Figure heading = {recorded.name + axis.suffix, recorded.title + axis.words,
                    "The mean over seeds, and a band from the lowest seed to the highest. After one stops early, both "
                    "are of the others." +
                        recorded.remark};
  heading.folded = !axis.suffix.empty() && axis.is_shared();
  add_chart(section, heading, chart);
}

void add_differences(Section& section, const Recorded& recorded, const CurveAxis& axis,
                     const std::vector<std::string>& names) {
  constexpr size_t kMostInOneChart = 2;
  Chart chart = {.x_title = axis.x_title, .y_title = recorded.y_title + " minus the baseline's", .level = 0};
  CurvesBySeed baseline;
  for (const auto& [seed, curve] : recorded.variants[0]) baseline[seed] = stretched(curve, axis.per_step[0]);
  for (size_t style = 1; style < names.size(); ++style) {
    std::vector<Curve> runs;
    for (const auto& [seed, curve] : recorded.variants[style])
      runs.push_back(less_baseline(stretched(curve, axis.per_step[style]), baseline[seed]));
    if (Curve band = band_of(smoothed(std::move(runs))); !band.empty())
      chart.series.push_back({names[style], style, Series::Form::kBand, std::move(band)});
  }
  if (chart.series.empty()) return;
  const bool in_panels = chart.series.size() > kMostInOneChart;
  Figure figure = {
      recorded.name + "-difference" + axis.suffix, strf("{}{}, against the baseline", recorded.title, axis.words),
      strf("Each run minus the baseline's run of the same seed: the mean, and a band from the lowest seed to "
           "the highest.{}{}{}",
           in_panels ? " The other variants are in grey." : "",
           cut_transient(chart) ? " The first tenth of training is left out." : "", recorded.remark)};
  figure.drawing = (in_panels ? draw_panels : draw_chart)(chart, figure.title);
  section.figures.push_back(std::move(figure));
}

}  // namespace

Section learning_curves(const Comparison& comparison, const Evidence& evidence) {
  const StudyOutcome& study = comparison.study;
  const std::vector<std::string> columns = {"loss", "validation_" + study.metric};
  const std::string omitted = describe_incomparable(study);
  const char* units =
      study.metric == "bits_per_byte" ? " It is for each token, so it does not compare across tokenizers." : "";
  std::vector<Recorded> recorded = {
      {"training-loss", "Training loss", "training loss", true, omitted + " Neighbouring steps are averaged." + units},
      {"validation", "Validation " + study.metric, "validation " + study.metric, !study.higher_is_better, omitted}};
  const std::vector<size_t> featured = featured_variants(comparison);
  std::vector<std::string> names;
  bool leaves_out = false;
  for (const size_t index : featured) {
    const VariantOutcome& variant = study.variants[index];
    const std::vector<int64_t> seeds = seeds_to_draw(variant);
    names.push_back(variant.title());
    leaves_out = leaves_out || seeds.size() < variant.runs.size();
    std::vector<std::vector<Curve>> runs(seeds.size());
    parallel_for(std::ssize(seeds), [&](int64_t i) {
      runs[i] = read_curves(evidence.read(variant.name, seeds[i], "metrics.csv"), columns);
    });
    for (size_t column = 0; column < columns.size(); ++column) {
      CurvesBySeed& curves = recorded[column].variants.emplace_back();
      for (size_t i = 0; i < seeds.size(); ++i) curves[seeds[i]] = std::move(runs[i][column]);
    }
  }
  Section section = {.title = "Learning curves", .paragraphs = describe_featured(comparison)};
  if (leaves_out) {
    section.paragraphs.emplace_back(
        "Seeds that diverged or crashed are left out. Unfinished ones are drawn only for a variant with none "
        "finished.");
  }
  for (const CurveAxis& axis : curve_axes(study, featured)) {
    for (const Recorded& each : recorded) add_curves(section, each, axis, names);
    if (!axis.suffix.empty() && axis.is_shared()) continue;
    for (const Recorded& each : recorded) add_differences(section, each, axis, names);
  }
  return section;
}

}  // namespace ablate
