#pragma once

#include <span>
#include <string>
#include <string_view>

// Numbers as people write them.
namespace ablate {

// 20M as 20e6.
std::string with_exponent(std::string digits);

// Whether a column's commas are decimal beyond doubt: 0,5 is a half, but 1,234 may be a thousand.
bool has_decimal_commas(std::span<const std::string_view> cells);

}  // namespace ablate
