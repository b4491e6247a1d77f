#include <algorithm>
#include <cmath>

#include "ablate/base/text.h"
#include "ablate/report/scaling/fits.h"

namespace ablate {

IsoFlopCurve fit_against_size(const Settings& sizes, size_t variant, double alpha) {
  constexpr double kFarthest = 4;  // times the largest size, or under the smallest
  const StudyOutcome& study = sizes.front()->study;
  ScalingCells cells;
  for (const Comparison* setting : sizes) cells.emplace_back(*setting, variant);
  std::ranges::stable_sort(cells, {}, &ScalingCell::parameters);
  IsoFlopCurve result = {.variant = study.variants[variant].name, .metric = study.metric, .refusal = flaw_of(cells)};
  if (result.refusal.empty()) keep_shared_seeds(cells);
  for (const ScalingCell& cell : cells) {
    result.flops += cell.flops / static_cast<double>(cells.size());
    if (!cell.by_seed.empty()) result.points.push_back(cell.point());
  }
  if (!result.refusal.empty()) return result;

  const double first = std::log(cells.front().parameters);
  const double last = std::log(cells.back().parameters);
  const double centre = (first + last) / 2;
  const auto fit = [&](const std::vector<double>& means) {
    std::vector<CurvePoint> points;
    points.reserve(cells.size());
    for (size_t i = 0; i < cells.size(); ++i) points.push_back({std::log(cells[i].parameters) - centre, means[i]});
    return fit_parabola(points);
  };
  const std::vector<double> means = means_of(cells);
  const Parabola parabola = fit(means);
  const double best = centre + parabola.vertex();
  const auto [least, most] = std::ranges::minmax(means);
  if (most - least < 3 * noise_of_means(cells)) {
    result.refusal = "the sizes differ by no more than the noise of their seeds";
  } else if (!(study.higher_is_better ? parabola.curvature < 0 : parabola.curvature > 0) ||
             !(best > first - std::log(kFarthest) && best < last + std::log(kFarthest))) {
    const bool wants_larger = (means.back() > means.front()) == study.higher_is_better;
    result.refusal =
        strf("the results have no best point among these sizes; add {} ones", wants_larger ? "larger" : "smaller");
  }
  if (!result.refusal.empty()) return result;

  const auto estimator = [&](const std::vector<double>& some) { return std::vector{centre + fit(some).vertex()}; };
  result.best_parameters = estimate_over_seeds(cells, estimator, alpha).front();
  result.best_parameters->extrapolated = best < first || best > last;
  result.best_value = parabola(best - centre);
  result.curve = sample_curve([&](double x) { return parabola(x - centre); }, std::min(first, best),
                              std::max(last, best), first, last);
  return result;
}

}  // namespace ablate
