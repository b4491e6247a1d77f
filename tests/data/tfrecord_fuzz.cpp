#include "ablate/base/protobuf.h"
#include "ablate/io/masked_crc.h"
#include "data/fuzzed_table.h"

namespace ablate {
namespace {

using protobuf::fixed;
using protobuf::message;

std::string with_checksum(const std::string& bytes) { return bytes + fixed(masked_crc(bytes)); }

std::string record(const std::string& example) {
  return with_checksum(fixed<uint64_t>(example.size())) + with_checksum(example);
}

std::string feature(const std::string& name, int kind, const std::string& list) {
  return message(1, message(1, name) + message(2, message(kind, list)));
}

}  // namespace

std::vector<std::string> fuzz_seeds() {
  return {message(1, feature("text", 1, message(1, "café") + message(1, "\x89PNG")) + feature("none", 3, "")),
          message(1, feature("x", 2, message(1, fixed(1.5F) + fixed(-2.0F))) + feature("y", 2, "\x0D" + fixed(3.0F))),
          message(1, feature("label", 3, message(1, "\x01\x96\x01")) + feature("n", 3, "\x08\x07"))};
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
