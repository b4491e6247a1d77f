#pragma once

#include <string>
#include <string_view>

#include "ablate/base/error.h"
#include "ablate/base/files.h"
#include "ablate/io/inner_path.h"

// What the kinds of Store agree on.
namespace ablate {

inline constexpr std::string_view kLocks = ".locks";

inline bool is_key(const std::string& text) {
  return is_inner_path(text) && text.substr(0, text.find('/')) != kLocks && !is_partial_file(text);
}

inline std::string checked_key(const std::string& key) {
  if (!is_key(key)) fail("'{}' cannot name a file in a study folder", key);
  return key;
}

inline std::string without_slash(const std::string& prefix) {
  return prefix.size() > 1 && prefix.ends_with('/') ? prefix.substr(0, prefix.size() - 1) : prefix;
}

}  // namespace ablate
