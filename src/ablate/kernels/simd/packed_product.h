#pragma once

#include <cstdint>

namespace ablate::simd {

// One thread's part of a product. A step is the distance between the rows of a matrix as it is stored.
struct Tile {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool a_transposed;
  int64_t a_step;
  bool b_transposed;
  int64_t b_step;
  int64_t c_step;
  bool adds;

  auto operator<=>(const Tile&) const = default;
};

constexpr int64_t kStrip = 16;

// For whole strips of columns, few enough for 256 rows of them to stay in the second cache.
void packed_product(const Tile& tile, const float* a, const float* b, float* c);

}  // namespace ablate::simd
