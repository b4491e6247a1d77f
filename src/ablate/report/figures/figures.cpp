#include "ablate/report/figures/figures.h"

#include <algorithm>

#include "ablate/base/text.h"
#include "ablate/report/drawing/axes.h"

namespace ablate {
namespace {

constexpr size_t kMostFeatured = 1 + 2 * SeriesStyle::kColors;

std::vector<size_t> comparable_with_own_runs(const StudyOutcome& study) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    if (study.variants[i].same_as.empty() && study.variants[i].incomparable.empty()) indices.push_back(i);
  }
  return indices;
}

}  // namespace

std::vector<size_t> featured_variants(const Comparison& comparison) {
  std::vector<size_t> indices = comparable_with_own_runs(comparison.study);
  std::ranges::stable_sort(indices.begin() + 1, indices.end(), std::greater(),
                           [&](size_t i) { return std::abs(comparison.variants[i].test.delta.value_or(0)); });
  indices.resize(std::min(indices.size(), kMostFeatured));
  std::ranges::sort(indices);
  return indices;
}

std::vector<std::string> describe_featured(const Comparison& comparison) {
  const size_t count = comparable_with_own_runs(comparison.study).size();
  if (count <= kMostFeatured) return {};
  return {strf("Of {} variants, the {} that differ most from the baseline are shown.", count - 1, kMostFeatured - 1)};
}

std::string describe_incomparable(const StudyOutcome& study) {
  const int64_t count =
      std::ssize(study.variants) - std::ranges::count(study.variants, "", &VariantOutcome::incomparable);
  return count == 0 ? ""
                    : strf(" Left out: {} scored on other tokens, labels or examples.", count_of(count, "variant"));
}

void add_chart(Section& section, const Figure& heading, const Chart& chart) {
  for (const bool second : {false, true}) {
    Chart part = chart;
    std::erase_if(part.series, [&](const Series& series) {
      return series.points.empty() || (series.style > 0 && (series.style > SeriesStyle::kColors) != second);
    });
    if (part.series.empty() || (second && part.series.back().style == 0)) continue;
    section.figures.push_back({heading.name + (second ? "-2" : ""), heading.title + (second ? ", continued" : ""),
                               heading.caption, draw_chart(part, heading.title), heading.folded});
  }
}

std::vector<ChartPoint> band_of(const std::vector<std::vector<ChartPoint>>& runs) {
  if (runs.empty()) return {};
  std::vector<ChartPoint> band = std::ranges::max(runs, {}, &std::vector<ChartPoint>::size);
  for (size_t i = 0; i < band.size(); ++i) {
    ChartPoint point = {.x = band[i].x};
    double count = 0;
    for (const std::vector<ChartPoint>& run : runs) {
      if (i >= run.size() || run[i].x != point.x) continue;
      point.y += run[i].y;
      ++count;
      if (runs.size() == 1) break;
      point.low = std::fmin(point.low, run[i].y);
      point.high = std::fmax(point.high, run[i].y);
    }
    point.y /= count;
    band[i] = point;
  }
  return band;
}

}  // namespace ablate
