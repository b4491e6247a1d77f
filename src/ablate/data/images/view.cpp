#include "ablate/data/images/view.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ablate/data/images/resize.h"

namespace ablate {
namespace {

using Stretches = std::pair<Stretch, Stretch>;  // across, down

// Lengths are rounded down, as Transformers' processors round them.
Stretches whole_or_middle(const Picture& picture, const ImageConfig& config) {
  const auto axis = [&](int64_t length) {
    const int64_t scaled =
        config.crop > 0 ? config.shorter_side() * length / std::min(picture.width, picture.height) : config.size;
    return Stretch{0, length, scaled, (scaled - config.size) / 2, config.size};
  };
  return {axis(picture.width), axis(picture.height)};
}

// The crop of Szegedy et al. (2015): a uniform share of the area, with sides in a ratio of up to 4 to 3.
Stretches random_part(const Picture& picture, int64_t size, double least_share, const Random& random) {
  constexpr int kAttempts = 10;
  constexpr double kLongest = 4.0 / 3;
  const auto rounded = [](double length) { return std::max<int64_t>(1, std::llround(length)); };
  // For an image so long that no draw fits: the largest part of an allowed shape.
  int64_t width = std::min(picture.width, rounded(static_cast<double>(picture.height) * kLongest));
  int64_t height = std::min(picture.height, rounded(static_cast<double>(picture.width) * kLongest));
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double share = least_share + (1 - least_share) * random.at("area").at(attempt).uniform();
    const double area = share * static_cast<double>(picture.width * picture.height);
    const double ratio = std::pow(kLongest, 2 * random.at("ratio").at(attempt).uniform() - 1);
    const int64_t across = rounded(std::sqrt(area * ratio));
    const int64_t down = rounded(std::sqrt(area / ratio));
    if (across > picture.width || down > picture.height) continue;
    width = across;
    height = down;
    break;
  }
  return {{random.at("left").below(picture.width - width + 1), width, size, 0, size},
          {random.at("top").below(picture.height - height + 1), height, size, 0, size}};
}

Picture moved(Picture square, int64_t right, int64_t down, bool mirrored) {
  if (right == 0 && down == 0 && !mirrored) return square;
  const int64_t size = square.width;
  Picture result(size, size, square.channels);
  for (int64_t y = std::max<int64_t>(0, down); y < std::min(size, size + down); ++y) {
    for (int64_t x = std::max<int64_t>(0, right); x < std::min(size, size + right); ++x)
      std::copy_n(square.at(x - right, y - down), square.channels, result.at(mirrored ? size - 1 - x : x, y));
  }
  return result;
}

}  // namespace

Picture view_of(Picture picture, const ImageConfig& config, const AugmentConfig& augment, const Random& random) {
  if (config.channels == 1) picture = with_channels(std::move(picture), 1);
  const auto [across, down] = augment.crop < 1 ? random_part(picture, config.size, augment.crop, random.at("crop"))
                                               : whole_or_middle(picture, config);
  const auto shift = [&](const char* way) { return random.at(way).below(2 * augment.shift + 1) - augment.shift; };
  return with_channels(moved(resize(picture, across, down, config.resample), shift("right"), shift("down"),
                             augment.flip && random.at("flip").below(2) == 1),
                       config.channels);
}

}  // namespace ablate
