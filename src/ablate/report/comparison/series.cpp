#include <algorithm>
#include <cmath>
#include <map>

#include "ablate/base/text.h"
#include "ablate/report/comparison/contrast.h"
#include "ablate/stats/contrasts.h"

namespace ablate {
namespace {

double sum_at_seed(const WeightedCells& cells, int64_t seed) {
  RoundedSum sum;
  for (const WeightedCell& cell : cells) sum.add(cell.weight * *find_seed(*cell.variant, seed)->value);
  return sum.total();
}

PairedMoments moments_of(const Contrast& contrast) {
  PairedMoments moments;
  for (const double value : series_of(contrast.cells, contrast.complete_seeds(), contrast.folds())) moments.add(value);
  return moments;
}

// The least by which the sum can move, or 0 unless each of its metrics counts examples.
double least_step(const WeightedCells& cells) {
  const auto step = [](const WeightedCell& cell) { return std::abs(cell.weight) * cell.setting->metric_step; };
  return step(std::ranges::min(cells, {}, step));
}

// Cells with the same seeds are not independent, so they are still summed within each.
std::map<std::vector<int64_t>, WeightedCells> group_by_seeds(const WeightedCells& cells) {
  std::map<std::vector<int64_t>, WeightedCells> groups;
  for (const WeightedCell& cell : cells) {
    std::vector<int64_t> seeds;
    seeds.reserve(cell.variant->runs.size());
    for (const RunOutcome& run : cell.variant->runs) seeds.push_back(run.seed);
    std::ranges::sort(seeds);
    groups[seeds].push_back(cell);
  }
  return groups;
}

bool is_paired_in_each_setting(const WeightedCells& cells) {
  std::map<const StudyOutcome*, WeightedCells> settings;
  for (const WeightedCell& cell : cells) settings[cell.setting].push_back(cell);
  return std::ranges::all_of(settings, [](const auto& own) { return group_by_seeds(own.second).size() == 1; });
}

PairedTest test_unpaired(const Contrast& contrast, double alpha) {
  const auto groups = group_by_seeds(contrast.cells);
  std::vector<PairedMoments> series;
  series.reserve(groups.size());
  for (const auto& [seeds, cells] : groups) series.push_back(moments_of(Contrast(cells)));
  return welch_test(series, alpha);
}

// Settings with the same test examples have the same groups of them, so what they share is counted. Those of other
// settings are independent, and any matching of their groups will do.
std::optional<std::vector<std::vector<double>>> example_deviations(const Contrast& contrast) {
  std::vector<std::vector<double>> deviations;
  size_t groups = 0;
  for (const int64_t seed : contrast.complete_seeds()) {
    std::vector<double>& sums = deviations.emplace_back();
    for (const WeightedCell& cell : contrast.cells) {
      const auto& by_metric = find_seed(*cell.variant, seed)->jackknife;
      const auto found = by_metric.find(cell.setting->metric);
      if (found == by_metric.end()) return std::nullopt;
      sums.resize(groups = std::max(groups, found->second.size()));
      for (size_t group = 0; group < found->second.size(); ++group) sums[group] += cell.weight * found->second[group];
    }
  }
  for (std::vector<double>& sums : deviations) sums.resize(groups);
  return deviations;
}

// With adaptive seeds it is the test that ends, and no run lacks a partner.
bool lacks_partners(const Design& design) { return design.made_elsewhere && design.min_seeds == 0; }

std::string describe_noise(const PairedTest& test) {
  if (test.pairs == 0) return "no seed is shared with the baseline";
  if (test.pairs == 1) return "one seed gives no interval";
  if (!test.constant) return "";
  if (!test.p) return "the difference is the same on every seed, so nothing measures its noise";
  if (test.standard_error == 0) return "the difference is the same on every seed, so only the examples add noise";
  return "the difference is the same on every seed, so the test assumes the least spread that the metric can show";
}

}  // namespace

std::vector<double> series_of(const WeightedCells& cells, const std::vector<int64_t>& seeds, int64_t folds) {
  std::vector<double> series;
  std::map<int64_t, PairedMoments> repeats;
  for (const int64_t seed : seeds) {
    const double sum = sum_at_seed(cells, seed);
    folds > 0 ? repeats[seed % folds].add(sum) : series.push_back(sum);
  }
  // A fold's repeats test on the same examples, so they are no further folds.
  for (const auto& [fold, sums] : repeats) series.push_back(sums.summary().mean.value_or(NAN));
  return series;
}

PairedTest test_contrast(const Contrast& contrast, double alpha) {
  if (contrast.cells.empty()) return {};
  if (!contrast.paired) return test_unpaired(contrast, alpha);
  const PairedTest test = moments_of(contrast).test(alpha, least_step(contrast.cells));
  if (contrast.folds() > 0) return allow_for_folds(test, contrast.folds(), alpha);
  if (!contrast.cells.front().setting->design.over_examples) return test;
  if (const auto deviations = example_deviations(contrast)) return allow_for_examples(test, *deviations, alpha);
  return {.pairs = test.pairs, .delta = test.delta, .kind = TestKind::kExamples};
}

std::string describe_test(const Contrast& contrast, const PairedTest& test) {
  std::string pairing;
  const char* const shared = contrast.seeds.empty() ? "no" : "too few";
  if (!contrast.paired && is_paired_in_each_setting(contrast.cells)) {
    pairing = strf("the settings share {} seeds, so runs are paired within each, and Welch's test joins them", shared);
  } else if (!contrast.paired) {
    pairing = strf("the runs share {} seeds, so the test is Welch's, which does not pair them", shared);
  } else if (contrast.drops_runs() && lacks_partners(contrast.cells.front().setting->design)) {
    pairing = strf("the test pairs the {} seeds that all sides have, and leaves out the others", contrast.seeds.size());
  }
  return join_clauses({pairing, describe_noise(test)});
}

}  // namespace ablate
