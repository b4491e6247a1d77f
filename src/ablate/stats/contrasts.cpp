#include "ablate/stats/contrasts.h"

#include <algorithm>
#include <cmath>

#include "ablate/stats/student_t.h"

namespace ablate {
namespace {

// Takes off the mean along the axis whose neighbours are `stride` apart.
void center_axis(std::vector<double>& cells, size_t levels, size_t stride) {
  for (size_t first = 0; first < cells.size(); ++first) {
    if (first / stride % levels != 0) continue;
    double sum = 0;
    for (size_t level = 0; level < levels; ++level) sum += cells[first + level * stride];
    for (size_t level = 0; level < levels; ++level) cells[first + level * stride] -= sum / static_cast<double>(levels);
  }
}

}  // namespace

PairedTest welch_test(std::span<const PairedMoments> series, double alpha) {
  PairedTest test = {.pairs = std::ranges::min(series, {}, &PairedMoments::count).count(), .kind = TestKind::kWelch};
  double delta = 0;
  for (const PairedMoments& each : series) delta += each.summary().mean.value_or(NAN);
  if (!std::isfinite(delta)) return test;
  test.delta = delta;
  if (test.pairs < 2) return test;
  double variance = 0;
  double spread = 0;
  for (const PairedMoments& each : series) {
    const double part = std::pow(each.standard_error(), 2);
    variance += part;
    spread += part * part / static_cast<double>(each.count() - 1);
  }
  test.constant = variance == 0;
  if (test.constant || !std::isfinite(spread) || spread == 0) return test;
  test.standard_error = std::sqrt(variance);
  test.degrees = variance * variance / spread;
  test.conclude(alpha);
  return test;
}

double overlap_factor(int64_t count, int64_t folds) {
  return 1 + static_cast<double>(count) / static_cast<double>(folds - 1);
}

PairedTest allow_for_folds(PairedTest test, int64_t folds, double alpha) {
  test.kind = TestKind::kFolds;
  if (!test.standard_error) return test;
  *test.standard_error *= std::sqrt(overlap_factor(test.pairs, folds));
  test.conclude(alpha);
  return test;
}

// What one seed alone does on an example is in the spread of the seeds already. What the seeds share is found from the
// products of different seeds' deviations.
PairedTest allow_for_examples(PairedTest test, const std::vector<std::vector<double>>& deviations, double alpha) {
  test.kind = TestKind::kExamples;
  if (!test.delta || test.pairs < 2) return test;
  const size_t groups = deviations.front().size();
  double products = 0;
  for (size_t group = 0; group < groups; ++group) {
    double sum = 0;
    for (const std::vector<double>& seed : deviations) {
      products += 2 * sum * seed.at(group);
      sum += seed[group];
    }
  }
  if (products <= 0) return test;
  test.example_error = std::sqrt(products / static_cast<double>(deviations.size() * (deviations.size() - 1)));
  test.example_degrees = static_cast<double>(groups - 1);
  test.standard_error = test.standard_error.value_or(0);
  test.conclude(alpha);
  return test;
}

std::optional<FTest> repeated_measures(std::vector<std::vector<double>> rows, std::span<const size_t> levels,
                                       double inflation) {
  constexpr double kRounding = 1e-13;
  if (rows.size() < 2) return std::nullopt;
  double degrees = 1;
  for (const size_t count : levels) degrees *= static_cast<double>(count - 1);
  double largest = 0;
  std::vector<PairedMoments> cells(rows.front().size());
  for (std::vector<double>& row : rows) {
    for (const double value : row) largest = std::max(largest, std::abs(value));
    size_t stride = row.size();
    for (const size_t count : levels) center_axis(row, count, stride /= count);
    for (size_t cell = 0; cell < row.size(); ++cell) cells[cell].add(row[cell]);
  }
  double effect = 0;
  double noise = 0;
  for (const PairedMoments& cell : cells) {
    effect += std::pow(cell.summary().mean.value_or(NAN), 2);
    noise += inflation * std::pow(cell.standard_error(), 2);
  }
  const double f = effect / noise;
  if (!std::isfinite(f) || std::sqrt(noise) <= kRounding * largest) return std::nullopt;
  const auto seeds_less_one = static_cast<double>(rows.size() - 1);
  const double p = f_upper_tail(f, degrees, degrees * seeds_less_one);
  return FTest{f, degrees, degrees * seeds_less_one, p, std::max(p, f_upper_tail(f, 1, seeds_less_one))};
}

}  // namespace ablate
