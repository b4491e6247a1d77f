#include "ablate/base/written_numbers.h"

#include <array>

#include "ablate/base/text.h"

namespace ablate {

std::string with_exponent(std::string digits) {
  constexpr std::array<std::pair<char, int>, 6> kSuffixes = {
      {{'k', 3}, {'m', 6}, {'b', 9}, {'g', 9}, {'t', 12}, {'p', 15}}};
  for (const auto& [suffix, exponent] : kSuffixes) {
    if (lowercase(digits).ends_with(suffix)) return strf("{}e{}", digits.substr(0, digits.size() - 1), exponent);
  }
  return digits;
}

bool has_decimal_commas(std::span<const std::string_view> cells) {
  bool certain = false;
  for (const std::string_view padded : cells) {
    const std::string_view cell = trim(padded);
    if (cell.find('.') != std::string_view::npos) return false;
    const size_t comma = cell.find(',');
    certain |= comma != std::string_view::npos && (cell.size() - comma != 4 || cell.starts_with("0,"));
  }
  return certain;
}

}  // namespace ablate
