#include "ablate/io/encoding.h"

#include <iconv.h>
#include <openssl/evp.h>

#include <cstdint>

#include "ablate/base/error.h"

namespace ablate {

Converted convert_to_utf8(std::string_view bytes, const char* encoding) {
  constexpr size_t kLongestCharacter = 4;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) fail("iconv does not know {}", encoding);
  std::string text(kLongestCharacter * bytes.size(), '\0');
  char* input = const_cast<char*>(bytes.data());
  char* output = text.data();
  size_t left = bytes.size();
  size_t room = text.size();
  iconv(converter, &input, &left, &output, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return {std::move(text), left == 0};
}

std::string encode_base64(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

}  // namespace ablate
