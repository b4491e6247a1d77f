#include "data/fuzzed_table.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  return {"Sentence #,Word,Tag\nSentence: 1,EU,B-org\n,\",\",O\n,,O\nSentence: 2,a,O\n,b,\n",
          "{\"sent\":1,\"word\":\"a\",\"tag\":0}\n{\"sent\":1,\"word\":\"b\"}\n{\"word\":\"c\",\"x\":[1]}\n"};
}

void fuzz_one(std::string_view input) {
  const fs::path path = fuzz_file("a.csv", input);
  rows_of(path, {.expected = {"text", "label"}, .for_tagging = true, .piece_bytes = 64});
  const Table table = read_table(path);
  if (!table.has_words) return;
  for (const std::vector<Cell>& row : table.rows) {
    for (const Cell& cell : row)
      fuzz_check(cell.kind == Cell::Kind::kMissing || cell.items.size() == row[0].items.size(),
                 "each word has each column");
  }
}

}  // namespace ablate
