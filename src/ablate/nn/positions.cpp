#include "ablate/nn/positions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "ablate/graph/functions.h"

namespace ablate {
namespace {

Tensor angles_of(const Tensor& positions, const std::vector<float>& frequencies) {
  return unsqueeze(convert(positions, DType::kF32), 1) * literal(frequencies);
}

double stretched(double frequency, const RotaryConfig& config) {
  if (config.original_length == 0) return frequency / config.scale;
  const double turns = static_cast<double>(config.original_length) * frequency / (2 * std::numbers::pi);
  const double kept =
      std::clamp((turns - config.low_frequency) / (config.high_frequency - config.low_frequency), 0.0, 1.0);
  return frequency * (kept + (1 - kept) / config.scale);
}

}  // namespace

Tensor sinusoidal_positions(const Tensor& positions, int64_t width) {
  std::vector<float> frequencies;
  for (int64_t i = 0; i < width; i += 2)
    frequencies.push_back(static_cast<float>(std::pow(1e4, -static_cast<double>(i) / static_cast<double>(width))));
  const Tensor angles = unsqueeze(angles_of(positions, frequencies), 2);
  return slice(reshape(concat({sin(angles), cos(angles)}, 2), {positions.dim(0), -1}), 1, 0, width);
}

Tensor rotate(const Tensor& x, const Tensor& positions, const RotaryConfig& config) {
  const int64_t half = x.dim(2) / 2;
  std::vector<float> frequencies;
  frequencies.reserve(half);
  for (int64_t i = 0; i < half; ++i) {
    frequencies.push_back(static_cast<float>(
        stretched(std::pow(config.theta, -static_cast<double>(i) / static_cast<double>(half)), config)));
  }
  const Tensor angles = unsqueeze(angles_of(positions, frequencies), 1);
  const Tensor a = to_f32(slice(x, 2, 0, half));
  const Tensor b = to_f32(slice(x, 2, half, 2 * half));
  return convert(concat({a * cos(angles) - b * sin(angles), b * cos(angles) + a * sin(angles)}, 2), x.dtype());
}

// A geometric series for the largest power of two; further heads take every other slope of the next one.
std::vector<float> alibi_slopes(const std::vector<int64_t>& heads, int64_t count) {
  const auto power = static_cast<double>(std::bit_floor(static_cast<uint64_t>(count)));
  std::vector<float> slopes;
  for (const int64_t head : heads) {
    const auto number = static_cast<double>(head);
    slopes.push_back(static_cast<float>(std::exp2(-8 / power * (number < power ? number + 1 : number - power + 0.5))));
  }
  return slopes;
}

Tensor with_rotary_positions(const Scope& at, const Tensor& x) {
  return rule_of(at.config().position).rotates ? rotate(x, at.tokens().positions, at.config().rotary) : x;
}

Tensor position_bias(const Scope& at) {
  const BatchShape& shape = at.tokens().shape;
  const int64_t heads = at.config().heads;
  if (!rule_of(at.config().position).biases_scores)
    return constant(0, DType::kF32, {shape.rows, heads, shape.row_length, shape.row_length});
  const Tensor positions = convert(at.tokens().positions, DType::kF32);
  const Tensor distances = abs(reshape(positions, {shape.rows, 1, -1, 1}) - reshape(positions, {shape.rows, 1, 1, -1}));
  return -reshape(literal(alibi_slopes(axis_range(0, heads), heads)), {-1, 1, 1}) * distances;
}

}  // namespace ablate
