#include <png.h>

#include <charconv>
#include <cstring>
#include <span>

#include "ablate/base/error.h"
#include "ablate/data/images/codecs.h"

namespace ablate {
namespace {

[[noreturn]] void throw_message(png_structp /*png*/, png_const_charp message) {
  reject("the PNG is damaged ({})", message);
}

// Warnings are about chunks that hold no pixels.
void ignore_message(png_structp /*png*/, png_const_charp /*message*/) {}

void read_bytes(png_structp png, png_bytep to, size_t count) {
  std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) throw_message(png, "it ends early");
  std::memcpy(to, rest.data(), count);
  rest.remove_prefix(count);
}

struct Reader {
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_message, ignore_message);
  png_infop info = png_create_info_struct(png);
};

// ImageMagick's form: three lines of heading, and then hexadecimal digits.
std::string from_raw_profile(std::string_view text) {
  const std::vector<std::string> lines = split(text, '\n');
  std::string bytes;
  for (size_t i = 3; i < lines.size(); ++i) {
    for (size_t at = 0; at + 1 < lines[i].size(); at += 2) {
      uint8_t byte = 0;
      std::from_chars(&lines[i][at], &lines[i][at + 2], byte, 16);
      bytes += static_cast<char>(byte);
    }
  }
  return bytes;
}

void read_metadata(const Reader& reader, Decoded& decoded) {
  png_bytep exif = nullptr;
  png_uint_32 length = 0;
  if (png_get_eXIf_1(reader.png, reader.info, &length, &exif) != 0)
    decoded.exif.assign(reinterpret_cast<const char*>(exif), length);
  png_textp texts = nullptr;
  const int count = png_get_text(reader.png, reader.info, &texts, nullptr);
  for (const png_text& text : std::span(texts, count)) {
    const std::string_view key = text.key;
    if (key == "XML:com.adobe.xmp") decoded.xmp = text.text;
    if (key == "Raw profile type exif") decoded.exif_in_text = from_raw_profile(text.text);
  }
}

// Pillow keeps the upper byte of 16-bit colour, but of 16-bit grey the values themselves, up to 255.
Picture clipped(const Picture& deep) {
  Picture grey(deep.width, deep.height, 1);
  for (int64_t i = 0; i < deep.width * deep.height; ++i) grey.pixels[i] = deep.at(i, 0)[0] > 0 ? 255 : deep.at(i, 0)[1];
  return grey;
}

}  // namespace

Decoded decode_png(std::string_view bytes) {
  const Reader reader;
  const auto& [png, info] = reader;
  if (info == nullptr) fail("libpng could not start");
  png_set_read_fn(png, &bytes, read_bytes);
  png_read_info(png, info);
  const bool deep_grey = png_get_bit_depth(png, info) == 16 && png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY;
  png_set_expand(png);
  if (!deep_grey) png_set_strip_16(png);
  png_set_interlace_handling(png);
  png_read_update_info(png, info);

  const int64_t pixel_bytes = int64_t{png_get_channels(png, info)} * (deep_grey ? 2 : 1);
  Decoded decoded{.picture = {png_get_image_width(png, info), png_get_image_height(png, info), pixel_bytes},
                  .deep_grey = deep_grey};
  std::vector<png_bytep> rows(decoded.picture.height);
  for (int64_t y = 0; y < decoded.picture.height; ++y) rows[y] = decoded.picture.at(0, y);
  png_read_image(png, rows.data());
  png_read_end(png, info);
  if (deep_grey) decoded.picture = clipped(decoded.picture);
  read_metadata(reader, decoded);
  return decoded;
}

}  // namespace ablate
