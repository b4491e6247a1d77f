#include <utf8proc.h>

#include <cstdlib>
#include <memory>

#include "ablate/data/readers/readers.h"

namespace ablate {

std::string fold_name(std::string_view name) {
  const std::string terminated(name);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(terminated.c_str())), std::free);
  return std::string(trim(folded ? reinterpret_cast<const char*>(folded.get()) : name));
}

std::string fold_column_name(std::string_view name) {
  std::string folded = fold_name(name);
  std::erase_if(folded, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return folded;
}

}  // namespace ablate
