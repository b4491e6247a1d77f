// Highway includes this once for each instruction set, so its guard is a toggle.
#if defined(ABLATE_KERNELS_SIMD_SMALL_PRODUCT) == defined(HWY_TARGET_TOGGLE)
#ifdef ABLATE_KERNELS_SIMD_SMALL_PRODUCT
#undef ABLATE_KERNELS_SIMD_SMALL_PRODUCT
#else
#define ABLATE_KERNELS_SIMD_SMALL_PRODUCT
#endif

#include <hwy/cache_control.h>

#include "ablate/kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ablate::simd::HWY_NAMESPACE {

// C = A·B for matrices that fit in the cache. The rows of B and C are whole vectors, and B's are aligned.
struct SmallProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;
  int64_t a_row_step;
  int64_t a_depth_step;
  const float* b;
  int64_t b_step;
  float* c;
  int64_t c_step;
  bool adds;
};

// The part of C that is summed in registers.
template <int kRows, int kVectors>
HWY_INLINE void register_tile(const SmallProduct& in, int64_t row, int64_t column) {
  const float* a = in.a + row * in.a_row_step;
  const float* b = in.b + column;
  float* c = in.c + row * in.c_step + column;
  Floats sums[kRows * kVectors];
#pragma GCC unroll 12
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i] = all(0);
    // C may be far away, so it is asked for now and read last.
    if (i % kVectors == 0) hwy::Prefetch(c + i / kVectors * in.c_step);
  }
#pragma GCC unroll 4
  for (int64_t k = in.depth; k > 0; --k, a += in.a_depth_step, b += in.b_step) {
#pragma GCC unroll 12
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] = hn::MulAdd(all(a[i / kVectors * in.a_row_step]), hn::Load(kFloat, b + i % kVectors * kLanes), sums[i]);
    }
  }
#pragma GCC unroll 12
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* place = c + i / kVectors * in.c_step + i % kVectors * kLanes;
    hn::StoreU(in.adds ? sums[i] + hn::LoadU(kFloat, place) : sums[i], kFloat, place);
  }
}

template <int kVectors>
HWY_INLINE void column_strip(const SmallProduct& in, int64_t column) {
  int64_t row = 0;
  // Two tiles of 4 rows keep the multipliers busier than one of 6 and one of 2.
  for (; in.rows - row >= 6 && in.rows - row != 8; row += 6) register_tile<6, kVectors>(in, row, column);
  for (; in.rows - row >= 4; row += 4) register_tile<4, kVectors>(in, row, column);
  for (; in.rows - row >= 2; row += 2) register_tile<2, kVectors>(in, row, column);
  if (row < in.rows) register_tile<1, kVectors>(in, row, column);
}

// By value, so that the compiler knows that no store changes it.
HWY_NOINLINE inline void small_product(SmallProduct in) {
  int64_t column = 0;
  for (; column + 2 * kLanes <= in.columns; column += 2 * kLanes) column_strip<2>(in, column);
  if (column < in.columns) column_strip<1>(in, column);
}

}  // namespace ablate::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
