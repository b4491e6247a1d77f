#include "ablate/study/variants/variant_name.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "ablate/base/hash.h"
#include "ablate/base/text.h"

namespace ablate {
namespace {

constexpr size_t kLongestOrdinary = 100;
constexpr size_t kLongestSlug = 60;
constexpr size_t kHashDigits = 16;

bool is_letter_or_digit(utf8proc_int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) || category == UTF8PROC_CATEGORY_ND;
}

// Windows takes these for devices, whatever follows a dot.
bool is_device(std::string_view name) {
  const std::string stem = lowercase(name.substr(0, name.find('.')));
  return stem == "con" || stem == "prn" || stem == "aux" || stem == "nul" ||
         (stem.size() == 4 && (stem.starts_with("com") || stem.starts_with("lpt")) && is_letter_or_digit(stem[3]) &&
          stem[3] <= '9');
}

bool is_ordinary(std::string_view name) {
  const auto is_plain = [](unsigned char c) {
    return (c < 0x80 && is_letter_or_digit(c)) ||
           std::string_view("._-+=,").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= kLongestOrdinary && std::ranges::all_of(name, is_plain) &&
         !name.starts_with('.') && !name.starts_with('-') && !name.ends_with('.') &&
         name.find("..") == std::string_view::npos && !is_device(name);
}

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

}  // namespace

std::string folder_name(std::string_view variant_name) {
  if (is_ordinary(variant_name)) return std::string(variant_name);
  std::string slug;
  for (std::string_view rest = variant_name; !rest.empty() && slug.size() < kLongestSlug;) {
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(bytes_of(rest), std::ssize(rest), &code);
    if (length > 0 && (is_letter_or_digit(code) || code == '=' || code == ',')) {
      slug += rest.substr(0, length);
    } else if (!slug.empty() && !slug.ends_with('-')) {
      slug += '-';
    }
    rest.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  }
  if (slug.ends_with('-')) slug.pop_back();
  // No ordinary name holds a tilde, so the two kinds never meet.
  return (slug.empty() ? "variant" : slug) + "~" + sha256(variant_name).substr(0, kHashDigits);
}

std::string fold_variant_name(std::string_view name) {
  utf8proc_uint8_t* folded = nullptr;
  const auto length = utf8proc_map(bytes_of(name), std::ssize(name), &folded,
                                   static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE));
  const std::unique_ptr<void, void (*)(void*)> owner(folded, std::free);
  return length < 0 ? lowercase(name) : std::string(folded, folded + length);
}

}  // namespace ablate
