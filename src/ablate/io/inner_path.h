#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "ablate/base/text.h"

namespace ablate {

// Whether `path`, joined to any folder, names something inside that folder.
inline bool is_inner_path(std::string_view path) {
  const auto is_special = [](const std::string& part) { return part.empty() || part == "." || part == ".."; };
  return !path.empty() && path.find('\0') == std::string_view::npos &&
         std::ranges::none_of(split(path, '/'), is_special);
}

}  // namespace ablate
