#include "ablate/nn/parameter.h"

#include <algorithm>
#include <cmath>

#include "ablate/base/parallel.h"
#include "ablate/base/random.h"

namespace ablate {
namespace {

float draw_entry(const Parameter& parameter, double std_dev, const Random& random) {
  const auto between = [&](double low, double high) { return std::lerp(low, high, random.uniform()); };
  switch (parameter.init) {
    // By the whole axis, so that a removal changes no other entry.
    case Init::kFanIn: {
      const Units& inputs = parameter.axes.at(1);
      return static_cast<float>(between(-1, 1) / std::sqrt(static_cast<double>(inputs.whole * inputs.size)));
    }
    case Init::kFilter:
      return static_cast<float>(between(-1, 1) / std::sqrt(static_cast<double>(parameter.axes.at(1).length())));
    case Init::kLogDecayRate: return static_cast<float>(std::log(between(0.01, 16)));
    // As in Mamba 2, its softplus is log-uniform, so that the heads start with short and long memories.
    case Init::kTimeStep:
      return static_cast<float>(std::log(std::expm1(std::exp(between(std::log(0.001), std::log(0.1))))));
    case Init::kNormal:
    case Init::kZeros:
    case Init::kOnes:
    case Init::kOwn:
    case Init::kFanOut: break;
  }
  return static_cast<float>(std_dev) * random.normal();
}

}  // namespace

std::vector<int64_t> Units::entries() const {
  std::vector<int64_t> places;
  places.reserve(length());
  for (const int64_t unit : kept) {
    for (int64_t i = 0; i < size; ++i) places.push_back(unit * size + i);
  }
  return places;
}

Shape Parameter::shape() const {
  Shape sizes;
  for (const Units& axis : axes) sizes.push_back(axis.length());
  return sizes;
}

int64_t Parameter::split_axis(int64_t shards) const {
  for (int64_t axis = 0; axis < std::ssize(axes) && shards > 1; ++axis) {
    if (axes[axis].length() % shards == 0) return axis;
  }
  return kReplicated;
}

HostArray initial_value(const Parameter& parameter, double std_dev, int64_t seed) {
  if (parameter.init == Init::kOwn) return parameter.own_start(parameter, seed).reshape(parameter.shape());
  HostArray value(DType::kF32, parameter.shape());
  const std::span<float> numbers = value.mutable_values<float>();
  if (parameter.init == Init::kOnes) std::ranges::fill(numbers, 1);
  if (parameter.init == Init::kOnes || parameter.init == Init::kZeros) return value;
  if (parameter.init == Init::kFanOut)
    std_dev = std::sqrt(2.0 * static_cast<double>(parameter.axes.at(1).length()) / static_cast<double>(value.size()));

  const Random source = Random(seed).at("weights").at(parameter.name);
  const std::vector<int64_t> rows = parameter.axes.at(0).entries();
  const std::vector<int64_t> columns =
      parameter.axes.size() == 2 ? parameter.axes[1].entries() : axis_range(0, value.size() / std::ssize(rows));
  const auto fill_row = [&](int64_t row) {
    const Random line = source.at(rows[row]);
    for (size_t column = 0; column < columns.size(); ++column) {
      numbers[row * columns.size() + column] = draw_entry(parameter, std_dev, line.at(columns[column]));
    }
  };
  parallel_for(std::ssize(rows), fill_row, numbers.size() > 100'000 ? core_count() : 1);
  return value;
}

}  // namespace ablate
