#include "ablate/kernels/simd/streamed_product.h"

#include <hwy/cache_control.h>

#include <array>

#define HWY_TARGET_INCLUDE "ablate/kernels/simd/streamed_product.cpp"
#include <hwy/foreach_target.h>

#include "ablate/kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ablate::simd::HWY_NAMESPACE {
namespace {

// The sums of a tile, and one vector of each operand's rows, fit the registers.
constexpr int64_t kTileColumns = 4;
constexpr int64_t kTileRows = kLanes >= 16 ? 4 : 2;

// The first `count` numbers, and zeros after them.
template <class Element>
HWY_INLINE Floats load_floats(const Element* from, int64_t count) {
  const hn::Rebind<Element, hn::ScalableTag<float>> tag;
  const auto stored = count >= kLanes ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
  if constexpr (std::is_same_v<Element, float>) {
    return stored;
  } else {
    return hn::PromoteTo(kFloat, stored);
  }
}

template <int64_t kRows, int64_t kColumns, class Element>
HWY_INLINE void dot_tile(const StreamedProduct& p, int64_t row, int64_t column) {
  const float* a = p.a + row * p.depth;
  const Element* b = static_cast<const Element*>(p.b) + column * p.b_step;
  // Every loop over these is unrolled, or the compiler would keep them in memory.
  std::array<std::array<Floats, kColumns>, kRows> sums;
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kRows * kColumns; ++i) sums[i / kColumns][i % kColumns] = all(0);
  const auto add = [&](int64_t k, int64_t count) HWY_ATTR {
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kColumns; ++j) {
      hwy::Prefetch(b + (j + kColumns) * p.b_step + k);
      const Floats weights = load_floats(b + j * p.b_step + k, count);
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kRows; ++i)
        sums[i][j] = hn::MulAdd(load_floats(a + i * p.depth + k, count), weights, sums[i][j]);
    }
  };
  int64_t k = 0;
  for (; k + kLanes <= p.depth; k += kLanes) add(k, kLanes);
  if (k < p.depth) add(k, p.depth - k);
  HWY_UNROLL(4)
  for (int64_t i = 0; i < kRows; ++i) {
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kColumns; ++j) p.c[(row + i) * p.c_step + column + j] = hn::ReduceSum(kFloat, sums[i][j]);
  }
}

template <int64_t kColumns, class Element>
void dot_columns(const StreamedProduct& p, int64_t column) {
  int64_t row = 0;
  for (; row + kTileRows <= p.rows; row += kTileRows) dot_tile<kTileRows, kColumns, Element>(p, row, column);
  for (; row < p.rows; ++row) dot_tile<1, kColumns, Element>(p, row, column);
}

// Adds up B's rows. Those with a weight of 0, such as a cache's empty places, are not read.
template <class Element>
void weighted_rows(const StreamedProduct& p, int64_t row, int64_t column) {
  std::array<Floats, kTileColumns> sums;
  HWY_UNROLL(4)
  for (int64_t j = 0; j < kTileColumns; ++j) sums[j] = all(0);
  const auto left = [&](int64_t j) { return p.columns - column - j * kLanes; };
  const Element* b = static_cast<const Element*>(p.b) + column;
  for (int64_t k = 0; k < p.depth; ++k, b += p.b_step) {
    const float weight = p.a[row * p.depth + k];
    if (weight == 0) continue;
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kTileColumns; ++j) {
      if (left(j) > 0) sums[j] = hn::MulAdd(all(weight), load_floats(b + j * kLanes, left(j)), sums[j]);
    }
  }
  HWY_UNROLL(4)
  for (int64_t j = 0; j < kTileColumns; ++j) {
    if (left(j) > 0) hn::StoreN(sums[j], kFloat, p.c + row * p.c_step + column + j * kLanes, left(j));
  }
}

template <class Element>
void product_of(const StreamedProduct& p) {
  int64_t column = 0;
  if (p.b_transposed) {
    for (; column + kTileColumns <= p.columns; column += kTileColumns) dot_columns<kTileColumns, Element>(p, column);
    for (; column < p.columns; ++column) dot_columns<1, Element>(p, column);
    return;
  }
  for (; column < p.columns; column += kTileColumns * kLanes) {
    for (int64_t row = 0; row < p.rows; ++row) weighted_rows<Element>(p, row, column);
  }
}

}  // namespace

void streamed_product(const StreamedProduct& product) {
  (product.b_is_bf16 ? product_of<hwy::bfloat16_t> : product_of<float>)(product);
}

}  // namespace ablate::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ablate::simd {

HWY_EXPORT(streamed_product);

void streamed_product(const StreamedProduct& product) { HWY_DYNAMIC_DISPATCH(streamed_product)(product); }

}  // namespace ablate::simd
#endif
