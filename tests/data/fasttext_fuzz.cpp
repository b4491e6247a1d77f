#include "ablate/data/readers/lines.h"
#include "data/fuzzed_table.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  return {"__label__a one, two\r\n\n__label__b café\nthree __label__a\n",
          "__label__a __label__b one\n__label__b\ttwo  three\n__label__c\nfour __label__ five\n",
          "one\t__label__a,__label__b\ntwo\t__label__b\n"};
}

void fuzz_one(std::string_view input) {
  const Table table = read_table(fuzz_file("a.txt", input));
  if (!table.form.starts_with("fastText")) return;
  for (const std::vector<Cell>& row : table.rows) {
    for (const std::string_view word : split_at_blanks(row.at(table.column("text", "", {})).text))
      fuzz_check(word == "__label__" || !word.starts_with("__label__"), "no label is left in the text");
  }
}

}  // namespace ablate
