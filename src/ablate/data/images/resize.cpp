#include "ablate/data/images/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace ablate {
namespace {

// Pillow's fixed point: a sum of bytes times weights stays within 32 bits, overshoot included.
constexpr int kFractionBits = 22;
constexpr int32_t kHalf = 1 << (kFractionBits - 1);

double filter_at(Resample filter, double x) {
  x = std::abs(x);
  if (filter == Resample::kBilinear) return std::max(0.0, 1 - x);
  // Keys' cubic, with a = -0.5.
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

// The pixels that make up one pixel of the result.
struct Taps {
  int64_t first;
  std::vector<int32_t> weights;

  int64_t end() const { return first + std::ssize(weights); }
};

// When shrinking, the filter widens, so that every pixel counts.
std::vector<Taps> taps_for(const Stretch& axis, Resample filter) {
  const double step = static_cast<double>(axis.length) / static_cast<double>(axis.scaled);
  const double width = std::max(1.0, step);
  const double reach = width * (filter == Resample::kBilinear ? 1 : 2);
  std::vector<Taps> all;
  all.reserve(axis.kept);
  std::vector<double> weights;
  for (int64_t i = axis.first_kept; i < axis.first_kept + axis.kept; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step;
    const int64_t first = std::max<int64_t>(0, std::llround(centre - reach));
    weights.resize(std::min<int64_t>(axis.length, std::llround(centre + reach)) - first);
    for (int64_t tap = 0; tap < std::ssize(weights); ++tap)
      weights[tap] = filter_at(filter, (static_cast<double>(first + tap) - centre + 0.5) / width);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    Taps& taps = all.emplace_back(Taps{axis.first + first, std::vector<int32_t>(weights.size())});
    std::ranges::transform(weights, taps.weights.begin(), [&](double weight) {
      return static_cast<int32_t>(std::lround(weight / total * (1 << kFractionBits)));
    });
  }
  return all;
}

uint8_t to_byte(int32_t sum) { return std::clamp((sum + kHalf) >> kFractionBits, 0, 255); }

// Rows of pixels in a larger array. Its first pixel is the one that the first taps of each axis start at.
struct Plane {
  const uint8_t* pixels;
  int64_t stride;
};

int64_t span_of(const std::vector<Taps>& axis) { return axis.back().end() - axis.front().first; }

template <int kChannels>
std::vector<uint8_t> resize_across(const Plane& from, int64_t height, const std::vector<Taps>& columns) {
  std::vector<uint8_t> result(height * columns.size() * kChannels);
  uint8_t* to = result.data();
  for (int64_t y = 0; y < height; ++y) {
    for (const Taps& taps : columns) {
      std::array<int32_t, kChannels> sums{};
      const uint8_t* pixel = from.pixels + y * from.stride + (taps.first - columns.front().first) * kChannels;
      for (const int32_t weight : taps.weights) {
        for (int32_t& sum : sums) sum += *pixel++ * weight;
      }
      for (const int32_t sum : sums) *to++ = to_byte(sum);
    }
  }
  return result;
}

std::vector<uint8_t> resize_down(const Plane& from, int64_t row_bytes, const std::vector<Taps>& rows) {
  std::vector<uint8_t> result(rows.size() * row_bytes);
  std::vector<int32_t> sums(row_bytes);
  uint8_t* to = result.data();
  for (const Taps& taps : rows) {
    std::ranges::fill(sums, 0);
    for (int64_t y = taps.first; y < taps.end(); ++y) {
      const uint8_t* row = from.pixels + (y - rows.front().first) * from.stride;
      const int32_t weight = taps.weights[y - taps.first];
      for (int32_t& sum : sums) sum += *row++ * weight;
    }
    to = std::ranges::transform(sums, to, to_byte).out;
  }
  return result;
}

}  // namespace

Picture resize(const Picture& picture, const Stretch& across, const Stretch& down, Resample filter) {
  Picture result(across.kept, down.kept, picture.channels);
  const int64_t row_bytes = result.width * result.channels;
  if (across.length == across.scaled && down.length == down.scaled) {
    for (int64_t y = 0; y < result.height; ++y) {
      std::copy_n(picture.at(across.first + across.first_kept, down.first + down.first_kept + y), row_bytes,
                  result.at(0, y));
    }
    return result;
  }

  const std::vector<Taps> columns = taps_for(across, filter);
  const std::vector<Taps> rows = taps_for(down, filter);
  const Plane source = {picture.at(columns.front().first, rows.front().first), picture.width * picture.channels};
  const auto narrow = picture.channels == 1 ? resize_across<1> : resize_across<3>;
  // Pixels are rounded between the two passes, so their order shows. This is how Pillow chooses it.
  if (down.length - down.scaled > std::max<int64_t>(0, 2 * (across.length - across.scaled))) {
    const int64_t source_bytes = span_of(columns) * picture.channels;
    result.pixels = narrow({resize_down(source, source_bytes, rows).data(), source_bytes}, result.height, columns);
  } else {
    result.pixels = resize_down({narrow(source, span_of(rows), columns).data(), row_bytes}, row_bytes, rows);
  }
  return result;
}

}  // namespace ablate
