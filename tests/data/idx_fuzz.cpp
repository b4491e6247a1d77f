#include "ablate/data/images/picture.h"
#include "data/fuzzed_table.h"

namespace ablate {

using namespace std::string_literals;

std::vector<std::string> fuzz_seeds() {
  return {"\0\0\x08\x03\0\0\0\x02\0\0\0\x02\0\0\0\x03"s + "abcdefghijkl",
          "\0\0\x08\x04\0\0\0\x02\0\0\0\x01\0\0\0\x02\0\0\0\x03"s + "abcdefghijkl"};
}

// The input is tried as the labels of sound images, and then as images.
void fuzz_one(std::string_view input) {
  fuzz_file("a-labels-idx1-ubyte", input);
  rows_of(fuzz_file("a-images-idx3-ubyte", fuzz_seeds().front()), {});
  fuzz_file("a-labels-idx1-ubyte", "\0\0\x08\x01\0\0\0\x02\x07\xFF"s);
  const Table table = read_table(fuzz_file("a-images-idx3-ubyte", input));
  fuzz_check(table.size() == 2 && table.rows[1].at(1).text == "255", "each image has its label");
  const Picture last = decode_image(table.rows[1][0].text);
  fuzz_check(input.ends_with(std::string(last.pixels.begin(), last.pixels.end())), "the pixels are the file's");
}

}  // namespace ablate
