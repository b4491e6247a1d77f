#include "ablate/data/images/orientation.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>

#include "ablate/base/error.h"

namespace ablate {

std::optional<int> exif_orientation(std::string_view exif) {
  if (exif.empty()) return std::nullopt;
  const std::string block = std::string(exif.starts_with(kExifOpening) ? "" : kExifOpening).append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), exif_data_unref);
  if (!data) fail("libexif could not start");
  // It would add the entries that the standard asks for.
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(block.data()), block.size());
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < 2) return std::nullopt;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_SHORT || entry->format == EXIF_FORMAT_SSHORT)
    return exif_get_short(entry->data, order);
  if (entry->format == EXIF_FORMAT_LONG || entry->format == EXIF_FORMAT_SLONG)
    return exif_get_slong(entry->data, order);
  return std::nullopt;
}

// Pillow searches the text too, and does not parse it.
std::optional<int> xmp_orientation(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  for (size_t at = xmp.find(kName); at != std::string_view::npos; at = xmp.find(kName)) {
    xmp.remove_prefix(at + kName.size());
    const size_t value = xmp.starts_with("=\"") ? 2 : xmp.starts_with('>') ? 1 : xmp.size();
    if (value < xmp.size() && xmp[value] >= '0' && xmp[value] <= '9') return xmp[value] - '0';
  }
  return std::nullopt;
}

Picture upright(Picture stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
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

}  // namespace ablate
