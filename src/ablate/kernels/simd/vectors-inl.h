// Highway includes this once for each instruction set, so its guard is a toggle.
#if defined(ABLATE_KERNELS_SIMD_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef ABLATE_KERNELS_SIMD_VECTORS
#undef ABLATE_KERNELS_SIMD_VECTORS
#else
#define ABLATE_KERNELS_SIMD_VECTORS
#endif

#include <hwy/highway.h>

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace ablate::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::Vec<hn::ScalableTag<float>>;
constexpr hn::ScalableTag<float> kFloat;
constexpr int64_t kLanes = hn::MaxLanes(kFloat);

HWY_INLINE Floats all(float x) { return hn::Set(kFloat, x); }

// e to the x, for x below 88, to about one bit. Unlike Highway's it keeps a NaN, so that a run that diverges shows it.
HWY_INLINE Floats exponential(Floats x) {
  // Adding this rounds to a whole number, and leaves that power of two's exponent field in the low bits.
  const Floats rounder = all(0x1.8p23F + 127);
  const Floats shifted = hn::MulAdd(x, all(std::numbers::log2e_v<float>), rounder);
  const Floats power = shifted - rounder;
  constexpr float kShortLn2 = 355.0F / 512;  // its products are exact
  const Floats rest = hn::NegMulAdd(power, all(static_cast<float>(std::numbers::ln2 - kShortLn2)),
                                    hn::NegMulAdd(power, all(kShortLn2), x));
  Floats series = hn::MulAdd(all(1.0F / 720), rest, all(1.0F / 120));
  series = hn::MulAdd(hn::MulAdd(series, rest, all(1.0F / 24)), rest, all(1.0F / 6));
  series = hn::MulAdd(hn::MulAdd(hn::MulAdd(series, rest, all(0.5F)), rest, all(1)), rest, all(1));
  const Floats scale = hn::BitCast(kFloat, hn::ShiftLeft<23>(hn::BitCast(hn::ScalableTag<uint32_t>(), shifted)));
  return hn::IfThenZeroElse(x < all(-87), series * scale);
}

}  // namespace ablate::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
