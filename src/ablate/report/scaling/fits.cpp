#include "ablate/report/scaling/fits.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ablate/base/text.h"
#include "ablate/stats/student_t.h"

namespace ablate {
namespace {

size_t fewest_seeds(const ScalingCells& cells) {
  return std::ranges::min(cells, {}, [](const ScalingCell& cell) { return cell.by_seed.size(); }).by_seed.size();
}

std::vector<double> means_without_seed(ScalingCells cells, int64_t seed) {
  for (ScalingCell& cell : cells) cell.by_seed.erase(seed);
  return means_of(cells);
}

}  // namespace

ScalingCell::ScalingCell(const Comparison& in, size_t variant)
    : setting(in.study.setting),
      flops(in.variants[variant].training.flops),
      parameters(static_cast<double>(in.study.variants[variant].parameters)) {
  const VariantOutcome& own = in.study.variants[variant];
  for (const RunOutcome& run : own.runs) {
    if (run.value) by_seed[run.seed] = *run.value;
  }
  if (by_seed.empty() || by_seed.size() < own.runs.size()) {
    flaw = strf("in {}, {} lacks the result of a run", setting, own.title());
  } else if (!own.incomparable.empty()) {
    flaw = strf("in {}, {} does not compare with the baseline", setting, own.title());
  } else if (!own.leak.empty()) {
    flaw = strf("a block of {} reads what it must not", own.title());
  } else if (!(flops > 0)) {
    flaw = strf("in {}, {} has no FLOPs", setting, own.title());
  } else if (!in.variants[variant].constant_seeds.empty()) {
    flaw = strf("in {}, a run of {} is no better than a constant answer", setting, own.title());
  } else if (in.study.design.folds > 0) {
    flaw = "the folds' results are not independent, as a fit needs";
  }
}

ScalingPoint ScalingCell::point() const {
  ScalingPoint point = {setting, flops, parameters};
  for (const auto& [seed, value] : by_seed) point.values.push_back(value);
  point.mean = summarize(point.values).mean.value_or(NAN);
  return point;
}

std::string flaw_of(const ScalingCells& cells) {
  const auto flawed = std::ranges::find_if(cells, [](const ScalingCell& cell) { return !cell.flaw.empty(); });
  return flawed == cells.end() ? "" : flawed->flaw;
}

void keep_shared_seeds(ScalingCells& cells) {
  std::map<int64_t, double> shared = cells.front().by_seed;
  for (const ScalingCell& cell : cells)
    std::erase_if(shared, [&](const auto& run) { return !cell.by_seed.contains(run.first); });
  if (shared.size() < fewest_seeds(cells)) return;
  for (ScalingCell& cell : cells)
    std::erase_if(cell.by_seed, [&](const auto& run) { return !shared.contains(run.first); });
}

std::vector<double> means_of(const ScalingCells& cells) {
  std::vector<double> means;
  means.reserve(cells.size());
  for (const ScalingCell& cell : cells) means.push_back(cell.point().mean);
  return means;
}

double noise_of_means(const ScalingCells& cells) {
  double variance = 0;
  for (const ScalingCell& cell : cells)
    variance += std::pow(summarize(cell.point().values).sd.value_or(0), 2) / static_cast<double>(cell.by_seed.size());
  return std::sqrt(variance / static_cast<double>(cells.size()));
}

std::vector<ScalingEstimate> estimate_over_seeds(const ScalingCells& cells, const LogEstimator& estimator,
                                                 double alpha) {
  const std::vector<double> logs = estimator(means_of(cells));
  const auto degrees = static_cast<int64_t>(fewest_seeds(cells)) - 1;
  std::set<int64_t> seeds;
  for (const ScalingCell& cell : cells) {
    for (const auto& [seed, value] : cell.by_seed) seeds.insert(seed);
  }
  std::vector<PairedMoments> spreads(logs.size());
  for (const int64_t seed : degrees > 0 ? seeds : std::set<int64_t>()) {
    const std::vector<double> without = estimator(means_without_seed(cells, seed));
    for (size_t i = 0; i < logs.size(); ++i) spreads[i].add(without[i]);
  }
  const auto count = static_cast<double>(seeds.size());
  std::vector<ScalingEstimate> estimates;
  for (size_t i = 0; i < logs.size(); ++i) {
    ScalingEstimate& estimate = estimates.emplace_back(std::exp(logs[i]));
    const double sd = spreads[i].summary().sd.value_or(0);
    if (sd <= 0) continue;
    const double reach = t_upper_quantile(alpha / 2, degrees) * sd * (count - 1) / std::sqrt(count);
    estimate.ci = Interval{std::exp(logs[i] - reach), std::exp(logs[i] + reach)};
  }
  return estimates;
}

std::vector<FittedPoint> sample_curve(const std::function<double(double)>& curve, double from, double to, double first,
                                      double last) {
  constexpr int kSteps = 32;
  std::set<double> places = {first, last};
  for (int step = 0; step <= kSteps; ++step) places.insert(std::lerp(from, to, static_cast<double>(step) / kSteps));
  std::vector<FittedPoint> points;
  points.reserve(places.size());
  for (const double x : places) points.push_back({std::exp(x), curve(x), x < first || x > last});
  return points;
}

}  // namespace ablate
