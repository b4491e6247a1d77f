#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

struct WrittenList {
  std::vector<std::string> items;  // null, None and nan are empty
  bool abridged = false;           // it has ... in place of some items, as a long array is printed
};

// A cell that spells a flat list of strings, numbers or booleans, as JSON, Python, NumPy, pandas or PyTorch does.
std::optional<WrittenList> parse_list(std::string_view text);

}  // namespace ablate
