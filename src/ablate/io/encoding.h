#pragma once

#include <string>
#include <string_view>

namespace ablate {

struct Converted {
  std::string text;  // UTF-8, as far as the bytes were valid
  bool is_whole = false;
};

// `encoding` is a name that iconv knows.
Converted convert_to_utf8(std::string_view bytes, const char* encoding);

std::string encode_base64(std::string_view bytes);

}  // namespace ablate
