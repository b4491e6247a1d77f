#include <utf8proc.h>

#include <cstdlib>
#include <memory>

#include "ablate/data/readers/readers.h"

namespace ablate {
namespace {

std::string normalize(std::string_view name, utf8proc_uint8_t* (*form)(const utf8proc_uint8_t*)) {
  const std::string terminated(name);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> normal(
      form(reinterpret_cast<const utf8proc_uint8_t*>(terminated.c_str())), std::free);
  return std::string(trim(normal ? reinterpret_cast<const char*>(normal.get()) : name));
}

}  // namespace

std::string compose_name(std::string_view name) { return normalize(name, utf8proc_NFC); }

std::string fold_name(std::string_view name) { return normalize(name, utf8proc_NFKC_Casefold); }

std::string fold_column_name(std::string_view name) {
  std::string folded = fold_name(name);
  std::erase_if(folded, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return folded;
}

}  // namespace ablate
