// The parts of decoding that no library does for us: PGM and PPM files, and Exif data.

#include "ablate/data/images/picture.h"
#include "support/fuzz.h"

namespace ablate {
namespace {

using namespace std::string_literals;

std::string segment(char marker, const std::string& body) {
  const size_t length = body.size() + 2;
  return std::string{'\xFF', marker, static_cast<char>(length >> 8U), static_cast<char>(length & 0xFFU)} + body;
}

// Three by two pixels of one grey. Each Huffman table has a single code, for "no more".
std::string jpeg_with_exif(std::string_view exif) {
  const std::string table = "\x01" + std::string(16, '\0');
  return "\xFF\xD8" + segment('\xE1', "Exif\0\0"s.append(exif.substr(0, 60'000))) +
         segment('\xDB', '\0' + std::string(64, 1)) + segment('\xC0', "\x08\0\x02\0\x03\x01\x01\x11\0"s) +
         segment('\xC4', '\0' + table) + segment('\xC4', '\x10' + table) + segment('\xDA', "\x01\x01\0\0\x3F\0"s) +
         "\x3F\xFF\xD9";
}

}  // namespace

std::vector<std::string> fuzz_seeds() {
  return {"P5 3 2 255\nabcdef", "P6\n# a comment\n1 2\n255\nabcdef",
          "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"s,
          "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x03\0\0\0"s};
}

void fuzz_one(std::string_view input) {
  fuzz_check(decode_image(jpeg_with_exif(input)).pixels == std::vector<uint8_t>(6, 128), "Exif changes no pixel");
  if (!input.starts_with('P')) return;
  const Picture picture = decode_image(input);
  fuzz_check(input.find(std::string(picture.pixels.begin(), picture.pixels.end())) < input.size(),
             "the pixels are the file's");
}

}  // namespace ablate
