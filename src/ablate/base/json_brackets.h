#pragma once

#include <cstdint>
#include <string_view>

namespace ablate {

// The place of the first bracket outside JSON's strings at which `wanted(depth after it)` holds, or npos.
template <class Wanted>
size_t find_bracket(std::string_view json, const Wanted& wanted) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if ((c == '[' || c == '{') && wanted(++depth)) return i;
    if ((c == ']' || c == '}') && wanted(--depth)) return i;
  }
  return std::string_view::npos;
}

}  // namespace ablate
