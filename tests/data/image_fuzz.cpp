// The parts of decoding that no library does for us: PGM and PPM files, and finding the orientation.

#include <zlib.h>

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
std::string jpeg_with(std::string opening, std::string_view data) {
  const std::string table = "\x01" + std::string(16, '\0');
  return "\xFF\xD8" + segment('\xE1', opening.append(data.substr(0, 60'000))) +
         segment('\xDB', '\0' + std::string(64, 1)) + segment('\xC0', "\x08\0\x02\0\x03\x01\x01\x11\0"s) +
         segment('\xC4', '\0' + table) + segment('\xC4', '\x10' + table) + segment('\xDA', "\x01\x01\0\0\x3F\0"s) +
         "\x3F\xFF\xD9";
}

std::string big_endian(size_t number) {
  return {static_cast<char>(number >> 24U), static_cast<char>(number >> 16U), static_cast<char>(number >> 8U),
          static_cast<char>(number)};
}

std::string chunk(const std::string& typed) {
  return big_endian(typed.size() - 4) + typed +
         big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(typed.data()), typed.size()));
}

// The same pixels, in a block that is not compressed.
std::string png_with_raw_profile(std::string_view text) {
  const std::string rows = "\0\x80\x80\x80\0\x80\x80\x80"s;
  const std::string sum = big_endian(adler32_z(1, reinterpret_cast<const Bytef*>(rows.data()), rows.size()));
  return "\x89PNG\r\n\x1A\n" + chunk("IHDR" + big_endian(3) + big_endian(2) + "\x08\0\0\0\0"s) +
         chunk("tEXtRaw profile type exif\0"s.append(text)) + chunk("IDAT\x78\x01\x01\x08\0\xF7\xFF"s + rows + sum) +
         chunk("IEND");
}

}  // namespace

std::vector<std::string> fuzz_seeds() {
  return {"P5 3 2 255\nabcdef",
          "P6\n# a comment\n1 2\n255\nabcdef",
          "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"s,
          "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x03\0\0\0"s,
          R"(<rdf:Description tiff:Orientation="6"><tiff:Orientation>8</tiff:Orientation>)",
          "\nexif\n      28\n4578696600004d4d002a0000000800010112\n00030000000100060000\n"};
}

void fuzz_one(std::string_view input) {
  for (const std::string& file : {jpeg_with("Exif\0\0"s, input), jpeg_with("http://ns.adobe.com/xap/1.0/\0"s, input),
                                  png_with_raw_profile(input)})
    fuzz_check(decode_image(file).pixels == std::vector<uint8_t>(6, 128), "an orientation changes no pixel");
  if (!input.starts_with('P')) return;
  const Picture picture = decode_image(input);
  fuzz_check(input.find(std::string(picture.pixels.begin(), picture.pixels.end())) < input.size(),
             "the pixels are the file's");
}

}  // namespace ablate
