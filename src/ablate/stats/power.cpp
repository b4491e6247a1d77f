#include "ablate/stats/power.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ablate/stats/student_t.h"

namespace ablate {
namespace {

// The sample's mean is normal and independent of its SD, so the chance is a normal one, averaged over the SD's density.
double chance_in_slices(const PlannedTest& test, int64_t pairs, int slices) {
  const auto degrees = static_cast<double>(pairs - 1);
  const double error = test.sd / std::sqrt(static_cast<double>(pairs));
  const double two_sided = t_upper_quantile(test.alpha / 2, pairs - 1) * error;
  const double one_sided = t_upper_quantile(test.alpha, pairs - 1) * error;
  const auto within = [&](double bound) {
    const double scale = error * std::numbers::sqrt2;
    return (std::erf((bound - test.delta) / scale) + std::erf((bound + test.delta) / scale)) / 2;
  };
  const double low = std::max(0.0, 1 - 5 / std::sqrt(degrees));
  const double high = 1 + 5 / std::sqrt(degrees);
  double undecided = 0;
  double total = 0;
  for (int slice = 0; slice < slices; ++slice) {
    const double ratio = low + (high - low) * (slice + 0.5) / slices;  // the sample's SD over the true one
    const double density = std::exp((degrees - 1) * std::log(ratio) - degrees * (ratio * ratio - 1) / 2);
    const double different_beyond = two_sided * ratio;
    const double equivalent_below = std::clamp(test.margin.value_or(0) - one_sided * ratio, 0.0, different_beyond);
    undecided += density * (within(different_beyond) - within(equivalent_below));
    total += density;
  }
  return 1 - undecided / total;
}

// With many pairs the density is smooth, and a few slices tell all but the nearest cases.
bool has_chance(const PlannedTest& test, int64_t pairs, double chance) {
  constexpr int64_t kManyPairs = 12;
  constexpr int kFewSlices = 100;
  const double doubt = test.margin ? 5e-4 : 1e-6;
  const double rough = pairs < kManyPairs ? chance : chance_in_slices(test, pairs, kFewSlices);
  return (std::abs(rough - chance) > doubt ? rough : chance_of_verdict(test, pairs)) >= chance;
}

}  // namespace

double chance_of_verdict(const PlannedTest& test, int64_t pairs) {
  constexpr int kSlices = 2000;
  return chance_in_slices(test, pairs, kSlices);
}

std::optional<int64_t> pairs_needed(const PlannedTest& test, double chance, int64_t least, int64_t most) {
  if (least > most || !has_chance(test, most, chance)) return std::nullopt;
  while (least < most) {
    const int64_t middle = (least + most) / 2;
    if (has_chance(test, middle, chance)) {
      most = middle;
    } else {
      least = middle + 1;
    }
  }
  return least;
}

}  // namespace ablate
