#include "ablate/data/images/picture.h"

#include <algorithm>
#include <array>

#include "ablate/base/error.h"
#include "ablate/data/images/codecs.h"

namespace ablate {
namespace {

constexpr int64_t kLongestSide = 65'535;
constexpr int64_t kMostPixels = 200'000'000;
constexpr std::string_view kSpaces = " \t\r\n";

// From 1 to 8. Damaged Exif data is common and harms no pixel, so it means 1: as stored.
uint32_t orientation_in(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  const auto number = [&](size_t at, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i)
      value = value << 8U | static_cast<uint8_t>(exif[at + (exif.starts_with("MM") ? i : bytes - 1 - i)]);
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t entry = 0; entry < number(directory, 2); ++entry) {
    const size_t at = directory + 2 + 12 * entry;
    const uint32_t value = number(at + 8, 2);
    if (number(at, 2) == kOrientationTag && value >= 1 && value <= 8) return value;
  }
  return 1;
}

Picture upright(Picture stored, uint32_t orientation) {
  if (orientation == 1) return stored;
  const bool swaps = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture turned(swaps ? stored.height : stored.width, swaps ? stored.width : stored.height, stored.channels);
  for (int64_t y = 0; y < stored.height; ++y) {
    for (int64_t x = 0; x < stored.width; ++x) {
      std::copy_n(stored.at(from_right ? stored.width - 1 - x : x, from_bottom ? stored.height - 1 - y : y),
                  stored.channels, swaps ? turned.at(y, x) : turned.at(x, y));
    }
  }
  return turned;
}

Picture on_white(Picture picture) {
  if (picture.channels % 2 != 0) return picture;
  Picture flat(picture.width, picture.height, picture.channels - 1);
  for (int64_t i = 0; i < picture.width * picture.height; ++i) {
    const uint8_t* from = picture.at(i, 0);
    const int alpha = from[flat.channels];
    for (int64_t channel = 0; channel < flat.channels; ++channel)
      flat.at(i, 0)[channel] = (from[channel] * alpha + 255 * (255 - alpha) + 127) / 255;
  }
  return flat;
}

Picture decode_pnm(std::string_view bytes) {
  const int64_t channels = bytes[1] == '5' ? 1 : 3;
  const auto skip_to = [&](size_t place) { bytes.remove_prefix(std::min(place, bytes.size())); };
  skip_to(2);
  std::array<int64_t, 3> numbers{};
  for (int64_t& number : numbers) {
    for (skip_to(bytes.find_first_not_of(kSpaces)); bytes.starts_with('#'); skip_to(bytes.find_first_not_of(kSpaces)))
      skip_to(bytes.find('\n'));
    const std::string_view word = bytes.substr(0, bytes.find_first_of(kSpaces));
    number = parse_integer(word).value_or(0);
    skip_to(word.size() + 1);
  }
  const auto [width, height, brightest] = numbers;
  if (brightest != 255) reject("the PGM or PPM is damaged, or its values do not run from 0 to 255");
  if (width > 0 && height > std::ssize(bytes) / channels / width) reject("the PGM or PPM is damaged (it ends early)");
  Picture picture(width, height, channels);
  std::copy_n(bytes.begin(), picture.pixels.size(), picture.pixels.begin());
  return picture;
}

[[noreturn]] void refuse_format(std::string_view bytes) {
  constexpr std::array<std::pair<std::string_view, const char*>, 7> kOthers = {{{"GIF8", "a GIF"},
                                                                                {"RIFF", "a WebP"},
                                                                                {"BM", "a BMP"},
                                                                                {"II*", "a TIFF"},
                                                                                {"MM", "a TIFF"},
                                                                                {"<", "a web page or SVG"},
                                                                                {"version ", "a Git LFS pointer"}}};
  if (bytes.empty()) reject("the image is empty");
  for (const auto& [opening, name] : kOthers) {
    if (bytes.starts_with(opening)) reject("this is {}, not a JPEG or PNG", name);
  }
  reject("this is not a JPEG or PNG");
}

}  // namespace

Picture::Picture(int64_t columns, int64_t rows, int64_t depth) : width(columns), height(rows), channels(depth) {
  if (std::min(width, height) < 1 || std::max(width, height) > kLongestSide || width * height > kMostPixels) {
    reject("the image is {} × {} pixels, where the limits are 1 to {} a side and {} million in all", width, height,
           kLongestSide, kMostPixels / 1'000'000);
  }
  pixels.resize(width * height * channels);
}

Picture decode_image(std::string_view bytes) {
  if (bytes.starts_with("P5") || bytes.starts_with("P6")) return decode_pnm(bytes);
  const bool is_jpeg = bytes.starts_with("\xFF\xD8");
  if (!is_jpeg && !bytes.starts_with("\x89PNG")) refuse_format(bytes);
  Decoded decoded = is_jpeg ? decode_jpeg(bytes) : decode_png(bytes);
  return upright(on_white(std::move(decoded.picture)), orientation_in(decoded.exif));
}

std::string encode_pnm(int64_t width, int64_t height, int64_t channels, std::string_view pixels) {
  return strf("P{} {} {} 255\n", channels == 1 ? 5 : 6, width, height).append(pixels);
}

Picture with_channels(Picture picture, int64_t channels) {
  if (picture.channels == channels) return picture;
  Picture other(picture.width, picture.height, channels);
  for (int64_t i = 0; i < picture.width * picture.height; ++i) {
    const uint8_t* from = picture.at(i, 0);
    // The luma of ITU-R 601, in 16-bit fixed point.
    const int value = channels == 3 ? from[0] : (19595 * from[0] + 38470 * from[1] + 7471 * from[2] + 32768) >> 16;
    std::fill_n(other.at(i, 0), channels, value);
  }
  return other;
}

}  // namespace ablate
