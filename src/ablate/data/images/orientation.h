#pragma once

#include <optional>

#include "ablate/data/images/picture.h"

// An orientation is one of Exif's numbers. Damaged data is common and harms no pixel, so it gives none.
namespace ablate {

constexpr std::string_view kExifOpening("Exif\0\0", 6);

// Of a TIFF structure, with or without that opening.
std::optional<int> exif_orientation(std::string_view exif);
std::optional<int> xmp_orientation(std::string_view xmp);

// Any number but 2 to 8 leaves it as it is.
Picture upright(Picture stored, int orientation);

}  // namespace ablate
