#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

// Decoded pixels, row by row from the top, with a pixel's channels side by side.
struct Picture {
  Picture() = default;
  // Black. Throws InputError beyond the limits on size, so call it before trusting a file's header.
  Picture(int64_t columns, int64_t rows, int64_t depth);

  uint8_t* at(int64_t x, int64_t y) { return pixels.data() + (y * width + x) * channels; }
  const uint8_t* at(int64_t x, int64_t y) const { return pixels.data() + (y * width + x) * channels; }

  int64_t width = 0;
  int64_t height = 0;
  int64_t channels = 0;
  std::vector<uint8_t> pixels;
};

// Where load_image's pixels are not what a viewer would show, or not what Exif data alone would make them.
enum class Oddity : uint8_t { kNone, kTurnedByOtherData, kTransparent, kDeepGrey };

// JPEG, PNG, or binary PGM or PPM, whatever the file's name says, as grey or RGB. The pixels are those of Transformers'
// load_image: turned upright, and without alpha. Throws InputError, for the caller to add the file's name.
Picture decode_image(std::string_view bytes, Oddity* oddity = nullptr);

// The PGM or PPM file of raw pixels with 1 or 3 channels.
std::string encode_pnm(int64_t width, int64_t height, int64_t channels, std::string_view pixels);

// Grey is repeated; colour becomes grey as in Pillow.
Picture with_channels(Picture picture, int64_t channels);

}  // namespace ablate
