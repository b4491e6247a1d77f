#include "data/fuzzed_table.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  return {"-DOCSTART- -X- -X- O\n\nEU NNP B-NP B-ORG\nrejects VBZ B-VP O\n\n# # O O\r\ncafé NN I-NP O\r\n",
          "# 1\na B-X\n#b O\n\n# 2\n# O\nc O\n", "word\ttag\nNew York\tU-LOC\n#1\tO\n\t\n\tO\nb\tO\n",
          "# text = don't\n1-2\tdon't\t_\t_\t_\t_\t_\t_\t_\t_\n1\tdo\tdo\tAUX\tVB\t_\t0\troot\t_\t_\n"
          "2\tn't\tnot\tPART\tRB\t_\t1\tadvmod\t_\t_\n2.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t_\t_\n\n"};
}

void fuzz_one(std::string_view input) {
  rows_of(fuzz_file("a.txt", input), {});
  rows_of(fuzz_file("a.txt", input), {.header = "1", .expected = {"text", "label"}, .for_tagging = true});
  const Table table = read_table(fuzz_file("a.conll", input));
  if (!table.has_words) return;
  for (const std::vector<Cell>& row : table.rows) {
    for (const Cell& cell : row)
      fuzz_check(!cell.items.empty() && cell.items.size() == row[0].items.size(), "each word has each column");
  }
}

}  // namespace ablate
