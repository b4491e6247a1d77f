#include "ablate/data/readers/cells.h"
#include "ablate/data/readers/lists.h"
#include "support/fuzz.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  return {R"(["a\n\u00e9\ud83d\ude00\/", 1.5e3, true, null])",
          R"([u'a', "b'", b'\xc3\xa9', '\U0001f600', None])",
          "array(['a' 'b'\n 'c' ... 'd'], dtype='<U1')",
          "tensor([[0., 1.]], device='cuda:0')",
          "(np.str_('a'), np.int64(1), np.True_, tensor(1, dtype=torch.int8),)",
          "frozenset({'漢', 2})",
          "[ True False]"};
}

void fuzz_one(std::string_view input) {
  const std::optional<WrittenList> list = parse_list(input);
  if (!list) reject("this is no list");
  const std::optional<WrittenList> again = parse_list(cell_json({.kind = Cell::Kind::kList, .items = list->items}));
  fuzz_check(again && again->items == list->items, "a list that is written as JSON reads the same");
}

}  // namespace ablate
