#include "data/fuzzed_table.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  return {
      "{\"text\": \"a\\n\\u00e9\", \"label\": 1}\r\n\n{\"label\": null, \"x\": [1.5, \"b\"], \"y\": {\"z\": [[true]]}}",
      ("[\n  {\"text\": \"}]\\\"\", \"label\": -1e3},\n  {\"text\": \"漢\", \"label\": \"['a', \\\"b'\\\", "
       "'\\\\xe9']\"}, {}\n]\n"),
      "{\n \"a\": 1\n}\n{\n \"a\": [NaN, -Infinity]\n}\n",
      R"({"version": 1, "data": [{"y": {"z": [{"a.b": "c"}, {}]}}, {"x": [1, 2]}]})",
      R"({"text": {"0": "a", "1": "b"}, "label": {"0": 1, "1": null}})",
      R"({"columns": ["text", "label"], "data": [["a", 1], ["b", null]]})"};
}

void fuzz_one(std::string_view input) {
  const fs::path path = fuzz_file("a.json", input);
  check_pieces_change_nothing(path, {}, 16 + input.size() % 7);
  rows_of(path, {.expected = {"y.z", "y.z[0].a.b", "y.z.a.b", "x.-1"}});
  read_table(path);
}

}  // namespace ablate
