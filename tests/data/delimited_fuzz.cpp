#include "data/fuzzed_table.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  using namespace std::string_literals;
  return {"text,label\n\"a, \"\"b\"\"\nc\",1\n\nNA,0\n,\n\"\",true\n",
          "\xEF\xBB\xBFTitle\r\n\r\ntext;label\r\ncafé 漢;1,5\r\ntext;label\r\n",
          "sep=|\ntext| label\ncaf\xE9| \"1\"\n",
          "text\tlabel\n5\" nail\t1\r\"a\"\t0\r",
          "\xFF\xFEt\0,\0l\0\n\0\x3D\xD8\x42\xDE,\0001\0\n\0"s,
          "\x1F\x8B\x08\0\0\0\0\0\0\x03\x4B\xD4\x49\xE2\x32\xD4\x31\xE2\x02\0\x7B\x07\x97\x0A\x08\0\0\0"s};
}

void fuzz_one(std::string_view input) {
  rows_of(fuzz_file("a.tsv", input), {});
  rows_of(fuzz_file("a.txt", input), {.expected = {"text"}});
  const fs::path path = fuzz_file("a.csv", input);
  check_pieces_change_nothing(path, {.separator = ",", .header = "yes", .quotes = Quotes::kCsv}, 16 + input.size() % 7);
  read_table(path, {.expected = {"text", "label"}});
}

}  // namespace ablate
