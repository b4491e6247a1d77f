#include "ablate/report/scaling/fits.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ablate/base/text.h"
#include "ablate/stats/contrasts.h"

namespace ablate {
namespace {

size_t fewest_seeds(const ScalingCells& cells) {
  return std::ranges::min(cells, {}, [](const ScalingCell& cell) { return cell.by_seed.size(); }).by_seed.size();
}

std::set<int64_t> shared_seeds(const ScalingCells& cells) {
  std::set<int64_t> shared;
  for (const auto& [seed, value] : cells.front().by_seed) {
    if (std::ranges::all_of(cells, [&](const ScalingCell& cell) { return cell.by_seed.contains(seed); }))
      shared.insert(seed);
  }
  return shared;
}

// What a seed adds to every cell moves no mean against another, so it is taken out.
double noise_within_seeds(const ScalingCells& cells, const std::set<int64_t>& seeds) {
  std::vector<PairedMoments> rests(cells.size());
  for (const int64_t seed : seeds) {
    double luck = 0;
    for (const ScalingCell& cell : cells) luck += cell.by_seed.at(seed) / static_cast<double>(cells.size());
    for (size_t i = 0; i < cells.size(); ++i) rests[i].add(cells[i].by_seed.at(seed) - luck);
  }
  double variance = 0;
  for (const PairedMoments& rest : rests) variance += std::pow(rest.standard_error(), 2);
  return std::sqrt(variance / static_cast<double>(cells.size() - 1));
}

// The indices of the cells that have just these seeds.
std::map<std::vector<int64_t>, std::vector<size_t>> cells_by_seeds(const ScalingCells& cells) {
  std::map<std::vector<int64_t>, std::vector<size_t>> groups;
  for (size_t i = 0; i < cells.size(); ++i) {
    std::vector<int64_t> seeds;
    seeds.reserve(cells[i].by_seed.size());
    for (const auto& [seed, value] : cells[i].by_seed) seeds.push_back(seed);
    groups[seeds].push_back(i);
  }
  return groups;
}

std::vector<double> means_without_seed(ScalingCells cells, const std::vector<size_t>& group, int64_t seed) {
  for (const size_t i : group) cells[i].by_seed.erase(seed);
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
  const std::set<int64_t> shared = shared_seeds(cells);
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
  if (const std::set<int64_t> shared = shared_seeds(cells); shared.size() > 1) return noise_within_seeds(cells, shared);
  double variance = 0;
  for (const ScalingCell& cell : cells)
    variance += std::pow(summarize(cell.point().values).sd.value_or(0), 2) / static_cast<double>(cell.by_seed.size());
  return std::sqrt(variance / static_cast<double>(cells.size()));
}

std::vector<ScalingEstimate> estimate_over_seeds(const ScalingCells& cells, const LogEstimator& estimator,
                                                 double alpha) {
  const std::vector<double> logs = estimator(means_of(cells));
  std::vector<ScalingEstimate> estimates;
  estimates.reserve(logs.size());
  for (const double value : logs) estimates.emplace_back(std::exp(value));
  if (fewest_seeds(cells) < 2) return estimates;
  // The jackknife's pseudo-values, by estimate and group.
  std::vector<std::vector<PairedMoments>> spreads(logs.size());
  for (const auto& [seeds, group] : cells_by_seeds(cells)) {
    for (std::vector<PairedMoments>& spread : spreads) spread.emplace_back();
    for (const int64_t seed : seeds) {
      const std::vector<double> without = estimator(means_without_seed(cells, group, seed));
      for (size_t i = 0; i < logs.size(); ++i)
        spreads[i].back().add(static_cast<double>(seeds.size() - 1) * (logs[i] - without[i]));
    }
  }
  for (size_t i = 0; i < logs.size(); ++i) {
    const std::optional<Interval> ci = welch_test(spreads[i], alpha).ci;
    if (!ci) continue;
    const double reach = (ci->high - ci->low) / 2;
    estimates[i].ci = Interval{std::exp(logs[i] - reach), std::exp(logs[i] + reach)};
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
