#include "ablate/kernels/simd/packed_product.h"

#include <algorithm>

#include "ablate/kernels/simd/rows.h"
#include "ablate/kernels/simd/scratch.h"

#define HWY_TARGET_INCLUDE "ablate/kernels/simd/packed_product.cpp"
#include <hwy/foreach_target.h>

#include "ablate/kernels/simd/small_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ablate::simd::HWY_NAMESPACE {
namespace {

constexpr int64_t kDepth = 256;
constexpr int64_t kRows = 48;  // of A; a whole number of cache lines and of register tiles

// As [strips, depth, columns of a strip], which the product reads straight through.
void pack_strips(const Tile& tile, const float* b, int64_t depth, float* strips) {
  for (int64_t column = 0; tile.b_transposed && column < tile.columns; column += kStrip) {
    simd::transpose(b + column * tile.b_step, tile.b_step, kStrip, depth, strips + column * depth, kStrip);
  }
  for (int64_t k = 0; !tile.b_transposed && k < depth; ++k, b += tile.b_step) {
    for (int64_t column = 0; column < tile.columns; column += kStrip) {
      hwy::Prefetch(b + 4 * tile.b_step + column);
      hwy::CopyBytes<kStrip * sizeof(float)>(b + column, strips + column * depth + k * kStrip);
    }
  }
}

}  // namespace

void packed_product(const Tile& tile, const float* a, const float* b, float* c) {
  Scratch scratch(kDepth * tile.columns + kRows * kDepth);
  float* strips = scratch.take(kDepth * tile.columns);
  float* panel = scratch.take(kRows * kDepth);
  for (int64_t first = 0; first < tile.depth; first += kDepth) {
    const int64_t depth = std::min(kDepth, tile.depth - first);
    pack_strips(tile, b + first * (tile.b_transposed ? 1 : tile.b_step), depth, strips);
    for (int64_t row = 0; row < tile.rows; row += 6) {
      const int64_t rows = std::min<int64_t>(6, tile.rows - row);
      SmallProduct part = {.rows = rows,
                           .columns = kStrip,
                           .depth = depth,
                           .b = strips,
                           .b_step = kStrip,
                           .c = c + row * tile.c_step,
                           .c_step = tile.c_step,
                           .adds = tile.adds || first > 0};
      if (tile.a_transposed) {
        if (row % kRows == 0) {
          simd::copy_rows(a + first * tile.a_step + row, tile.a_step, depth, std::min(kRows, tile.rows - row), panel,
                          kRows);
        }
        part.a = panel + row % kRows;
        part.a_row_step = 1;
        part.a_depth_step = kRows;
      } else {
        part.a = a + row * tile.a_step + first;
        part.a_row_step = tile.a_step;
        part.a_depth_step = 1;
      }
      for (int64_t column = 0; column < tile.columns; column += kStrip, part.b += kStrip * depth, part.c += kStrip) {
        // The next rows of A arrive a few lines at a time, while these are multiplied.
        for (int64_t i = 0; !tile.a_transposed && column < depth && i < 6; ++i) {
          hwy::Prefetch(part.a + (6 + i) * tile.a_step + column);
        }
        small_product(part);
      }
    }
  }
}

}  // namespace ablate::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ablate::simd {

HWY_EXPORT(packed_product);

void packed_product(const Tile& tile, const float* a, const float* b, float* c) {
  HWY_DYNAMIC_DISPATCH(packed_product)(tile, a, b, c);
}

}  // namespace ablate::simd
#endif
