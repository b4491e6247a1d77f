#include "ablate/tracking/histogram.h"

#include <algorithm>
#include <cmath>

#include "ablate/base/random.h"

namespace ablate {
namespace {

constexpr size_t kBins = 30;  // as many as TensorBoard draws
constexpr size_t kMostValues = 65'536;

// One from each of equal stretches, at a random place in it: a fixed stride could keep to a few columns.
std::vector<float> sample_of(std::span<const float> values) {
  std::vector<float> sample(kMostValues);
  const Random places(0);
  for (size_t i = 0; i < kMostValues; ++i) {
    const size_t begin = i * values.size() / kMostValues;
    const size_t length = (i + 1) * values.size() / kMostValues - begin;
    sample[i] = values[begin + (((places.at(i).bits() >> 32U) * length) >> 32U)];
  }
  return sample;
}

}  // namespace

Histogram::Histogram(std::span<const float> values) {
  std::vector<float> sample =
      values.size() > kMostValues ? sample_of(values) : std::vector(values.begin(), values.end());
  const double weight = sample.empty() ? 0 : static_cast<double>(values.size()) / static_cast<double>(sample.size());
  std::erase_if(sample, [](float value) { return !std::isfinite(value); });
  float low = sample.empty() ? 0 : sample.front();
  float high = low;
  for (const float value : sample) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  least = low;
  greatest = high;
  bins.resize(low == high ? 1 : kBins);

  const double bins_per_unit = low == high ? 0 : kBins / (greatest - least);
  double total = 0;
  double squares = 0;
  for (const double value : sample) {
    bins[std::min(static_cast<int>((value - low) * bins_per_unit), static_cast<int>(kBins) - 1)] += weight;
    total += value;
    squares += value * value;
  }
  count = weight * static_cast<double>(sample.size());
  sum = weight * total;
  sum_of_squares = weight * squares;
}

double Histogram::left_edge(size_t bin) const {
  return std::lerp(least, greatest, static_cast<double>(bin) / static_cast<double>(bins.size()));
}

}  // namespace ablate
