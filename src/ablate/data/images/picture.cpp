#include "ablate/data/images/picture.h"

#include <algorithm>
#include <array>

#include "ablate/base/error.h"
#include "ablate/data/images/codecs.h"
#include "ablate/data/images/orientation.h"

namespace ablate {
namespace {

constexpr int64_t kLongestSide = 65'535;
constexpr int64_t kMostPixels = 200'000'000;
constexpr std::string_view kSpaces = " \t\r\n";

bool is_opaque(const Picture& picture) {
  for (int64_t i = 0; picture.channels % 2 == 0 && i < picture.width * picture.height; ++i) {
    if (picture.at(i, 0)[picture.channels - 1] != 255) return false;
  }
  return true;
}

Picture without_alpha(Picture picture) {
  if (picture.channels % 2 != 0) return picture;
  Picture flat(picture.width, picture.height, picture.channels - 1);
  for (int64_t i = 0; i < picture.width * picture.height; ++i)
    std::copy_n(picture.at(i, 0), flat.channels, flat.at(i, 0));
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

Picture decode_image(std::string_view bytes, Oddity* oddity) {
  if (bytes.starts_with("P5") || bytes.starts_with("P6")) return decode_pnm(bytes);
  const bool is_jpeg = bytes.starts_with("\xFF\xD8");
  if (!is_jpeg && !bytes.starts_with("\x89PNG")) refuse_format(bytes);
  Decoded decoded = is_jpeg ? decode_jpeg(bytes) : decode_png(bytes);
  const std::optional<int> by_exif = exif_orientation(decoded.exif);
  std::optional<int> orientation = decoded.exif.empty() ? exif_orientation(decoded.exif_in_text) : by_exif;
  if (!orientation) orientation = xmp_orientation(decoded.xmp);
  if (oddity != nullptr) {
    if (orientation.value_or(1) != by_exif.value_or(1)) *oddity = Oddity::kTurnedByOtherData;
    if (!is_opaque(decoded.picture)) *oddity = Oddity::kTransparent;
    if (decoded.deep_grey) *oddity = Oddity::kDeepGrey;
  }
  return upright(without_alpha(std::move(decoded.picture)), orientation.value_or(1));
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
