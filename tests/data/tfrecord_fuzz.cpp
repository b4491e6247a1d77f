#include <crc32c/crc32c.h>

#include <bit>

#include "data/fuzzed_table.h"

namespace ablate {
namespace {

template <class Number>
std::string bytes_of_number(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string with_checksum(const std::string& bytes) {
  return bytes + bytes_of_number<uint32_t>(std::rotr(crc32c::Crc32c(bytes), 15) + 0xa282ead8U);
}

std::string record(const std::string& message) {
  return with_checksum(bytes_of_number<uint64_t>(message.size())) + with_checksum(message);
}

std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
}

std::string feature(const std::string& name, int kind, const std::string& list) {
  return field(1, field(1, name) + field(2, field(kind, list)));
}

}  // namespace

std::vector<std::string> fuzz_seeds() {
  return {field(1, feature("text", 1, field(1, "café") + field(1, "\x89PNG")) + feature("none", 3, "")),
          field(1, feature("x", 2, field(1, bytes_of_number(1.5F) + bytes_of_number(-2.0F))) +
                       feature("y", 2, "\x0D" + bytes_of_number(3.0F))),
          field(1, feature("label", 3, field(1, "\x01\x96\x01")) + feature("n", 3, "\x08\x07"))};
}

// No mutation would get past the checksums, so the input is also tried as a record that has the right ones.
void fuzz_one(std::string_view input) {
  const std::string first = record(fuzz_seeds().front());
  rows_of(fuzz_file("raw.tfrecord", first + std::string(input)), {});
  rows_of(fuzz_file("length.tfrecord", with_checksum(std::string(input.substr(0, 8))) + std::string(input)), {});
  fuzz_check(read_table(fuzz_file("a.tfrecord", first + record(std::string(input)))).size() == 2,
             "each record is a row");
}

}  // namespace ablate
