#include "ablate/data/cleaning/cleaning.h"
#include "ablate/data/tokenizer/unicode.h"
#include "support/fuzz.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  return {"<!DOCTYPE html><p class='a>b'>caf&eacute; &#146;&#x1F642; 1 < 2</P><br/>\u00a0 e\u0301",
          "<!-- a --><script>if (a<b) {}</script><style></style><unk> &amp;&bogus; <a href=\"x\">y</a>"};
}

void fuzz_one(std::string_view input) {
  std::string storage;
  std::string text(repair_utf8(input, storage));
  clean_text(text, {Cleaning::kHtml, Cleaning::kNfkc, Cleaning::kWhiteSpace}, input.size() % 2 == 0);
  fuzz_check(repair_utf8(text, storage) == text, "the result is UTF-8");
  fuzz_check(text.find("  ") == std::string::npos, "no two spaces are left in a row");
}

}  // namespace ablate
