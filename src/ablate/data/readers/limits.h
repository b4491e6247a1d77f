#pragma once

#include <cstddef>

namespace ablate {

// Far above real use. They bound the memory and time that a damaged file can take before it is refused.
constexpr size_t kLongestRow = 100'000'000;  // bytes
constexpr size_t kMostColumns = 10'000;
constexpr size_t kDeepestNesting = 200;
constexpr size_t kMostItems = 4'000'000;             // in a list
constexpr size_t kMostWorkbookText = 1'000'000'000;  // bytes

}  // namespace ablate
