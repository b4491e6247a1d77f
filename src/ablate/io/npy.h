#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ablate/base/text.h"

namespace ablate {

// What stands before the numbers in NumPy's file, version 1.0, of a float32 array in row-major order.
inline std::string npy_header(const std::vector<int64_t>& shape) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr size_t kAlignment = 64;
  std::string text = strf("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},)}}", join_numbers(shape));
  text.append(kAlignment - 1 - (kMagic.size() + 2 + text.size()) % kAlignment, ' ').push_back('\n');
  return std::string(kMagic) + static_cast<char>(text.size() % 256) + static_cast<char>(text.size() / 256) + text;
}

}  // namespace ablate
