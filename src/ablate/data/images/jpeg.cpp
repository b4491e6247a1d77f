#include <array>
#include <cstdio>
#include <memory>

#include "ablate/base/error.h"
#include "ablate/data/images/codecs.h"
#include "ablate/data/images/orientation.h"

// These need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

namespace ablate {
namespace {

[[noreturn]] void throw_message(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  reject("the JPEG is damaged ({})", message.data());
}

// After most warnings the library makes up pixels. These few are common in the wild, and lose none.
void on_message(j_common_ptr jpeg, int level) {
  const int code = jpeg->err->msg_code;
  const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                        code == JWRN_ADOBE_XFORM;
  if (level < 0 && !harmless) throw_message(jpeg);
}

// Each scan goes over the whole image, so a small file of very many would take hours.
void limit_scans(j_common_ptr jpeg) {
  constexpr int kMostScans = 500;
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMostScans)
    reject("the JPEG has more than {} scans", kMostScans);
}

void read_markers(const jpeg_decompress_struct& jpeg, Decoded& decoded) {
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExifOpening)) decoded.exif += data.substr(kExifOpening.size());
    if (data.starts_with("http://ns.adobe.com/xap/1.0/")) decoded.xmp = data;
  }
}

// Adobe's programs, which write nearly all such files, store each ink inverted.
Picture from_inks(const Picture& inks) {
  Picture colour(inks.width, inks.height, 3);
  for (int64_t i = 0; i < inks.width * inks.height; ++i) {
    for (int64_t channel = 0; channel < 3; ++channel)
      colour.pixels[3 * i + channel] = (inks.pixels[4 * i + channel] * inks.pixels[4 * i + 3] + 127) / 255;
  }
  return colour;
}

}  // namespace

Decoded decode_jpeg(std::string_view bytes) {
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
  jpeg_decompress_struct jpeg{.err = jpeg_std_error(&errors)};
  errors.error_exit = throw_message;
  errors.emit_message = on_message;
  jpeg_create_decompress(&jpeg);
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(&jpeg,
                                                                                          jpeg_destroy_decompress);
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  if (jpeg.data_precision != 8) reject("the JPEG has {} bits a sample, where 8 are supported", jpeg.data_precision);
  if (jpeg.out_color_space == JCS_UNKNOWN) reject("the JPEG is neither grey, colour nor CMYK");

  Decoded decoded{Picture(jpeg.image_width, jpeg.image_height, jpeg.num_components)};
  read_markers(jpeg, decoded);
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row = decoded.picture.at(0, jpeg.output_scanline);
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  if (jpeg.out_color_space == JCS_CMYK) decoded.picture = from_inks(decoded.picture);
  return decoded;
}

}  // namespace ablate
