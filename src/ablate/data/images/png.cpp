#include <png.h>

#include <cstring>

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

}  // namespace

Decoded decode_png(std::string_view bytes) {
  const Reader reader;
  const auto& [png, info] = reader;
  if (info == nullptr) fail("libpng could not start");
  png_set_read_fn(png, &bytes, read_bytes);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_strip_16(png);
  png_set_interlace_handling(png);
  png_read_update_info(png, info);

  Decoded decoded{
      Picture(png_get_image_width(png, info), png_get_image_height(png, info), png_get_channels(png, info))};
  std::vector<png_bytep> rows(decoded.picture.height);
  for (int64_t y = 0; y < decoded.picture.height; ++y) rows[y] = decoded.picture.at(0, y);
  png_read_image(png, rows.data());
  png_read_end(png, info);
  png_bytep exif = nullptr;
  png_uint_32 length = 0;
  if (png_get_eXIf_1(png, info, &length, &exif) != 0) decoded.exif.assign(reinterpret_cast<const char*>(exif), length);
  return decoded;
}

}  // namespace ablate
