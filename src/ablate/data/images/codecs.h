#pragma once

#include "ablate/data/images/picture.h"

// The two libraries, each behind one function. Both throw InputError.
namespace ablate {

struct Decoded {
  Picture picture;           // grey or RGB; with an even number of channels, the last is alpha
  std::string exif;          // a TIFF structure, or empty
  std::string exif_in_text;  // likewise, from where older programs put it in a PNG
  std::string xmp;
  bool deep_grey = false;  // 16 bits, clipped to 8
};

Decoded decode_jpeg(std::string_view bytes);
Decoded decode_png(std::string_view bytes);

}  // namespace ablate
