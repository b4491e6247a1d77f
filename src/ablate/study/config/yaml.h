#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/error.h"

namespace ablate {

// A YAML value with its aliases and `<<` merges resolved. Scalars stay text, so `no` and `1.10` keep their spelling.
struct YamlNode {
  enum class Kind : uint8_t { kNull, kText, kList, kMapping };

  Kind kind = Kind::kNull;
  std::string text;
  std::vector<YamlNode> children;  // a list's items, or a mapping's values with the merged ones last
  std::string key;                 // in the parent mapping
  Location where;                  // of the key, when there is one
  bool merged = false;             // came through `<<`, so gives way to a key written in place
  bool quoted = false;             // or in another way marked as text, whatever it looks like

  bool is_mapping() const { return kind == Kind::kMapping; }
  bool is_empty() const { return kind == Kind::kNull || (is_mapping() && children.empty()); }
};

// One document. `start` is line 1 of a file, or a flag with no line. Throws InputError.
YamlNode parse_yaml(std::string_view bytes, const Location& start);

}  // namespace ablate
