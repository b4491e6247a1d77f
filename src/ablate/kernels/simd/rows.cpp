#include "ablate/kernels/simd/rows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ablate/kernels/simd/scratch.h"

#define HWY_TARGET_INCLUDE "ablate/kernels/simd/rows.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "ablate/kernels/simd/vectors-inl.h"
// After highway.h, which that includes.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ablate::simd::HWY_NAMESPACE {
namespace {

// A vector's worth of a row, or what is left at its end.
template <bool kWhole>
struct Piece {
  HWY_INLINE Floats load(const float* row, float beyond = 0) const {
    return kWhole ? hn::LoadU(kFloat, row + first) : hn::LoadNOr(all(beyond), kFloat, row + first, count);
  }
  HWY_INLINE void store(Floats x, float* row) const {
    kWhole ? hn::StoreU(x, kFloat, row + first) : hn::StoreN(x, kFloat, row + first, count);
  }

  int64_t first;
  size_t count;
};

template <class Work>
HWY_INLINE void for_each_piece(int64_t width, const Work& work) {
  int64_t first = 0;
  for (; first + kLanes <= width; first += kLanes) work(Piece<true>{first, kLanes});
  if (first < width) work(Piece<false>{first, static_cast<size_t>(width - first)});
}

constexpr float kLowest = -std::numeric_limits<float>::infinity();

float largest(const float* x, int64_t count) {
  Floats top = all(kLowest);
  for_each_piece(count, [&](auto piece) HWY_ATTR { top = hn::Max(top, piece.load(x, kLowest)); });
  return hn::ReduceMax(kFloat, top);
}

// Replaces x with limit × tanh(x / limit). A NaN stays one, so that a run that diverges shows it.
void cap(float* x, int64_t count, float limit, float* derivatives) {
  for_each_piece(count, [&](auto piece) HWY_ATTR {
    const Floats scaled = piece.load(x) * all(1 / limit);
    const Floats bent = hn::IfThenElse(hn::IsNaN(scaled), scaled, hn::Tanh(kFloat, scaled));
    piece.store(bent * all(limit), x);
    piece.store(hn::NegMulAdd(bent, bent, all(1)), derivatives);
  });
}

float mean_of(const float* x, int64_t count) {
  Floats total = all(0);
  for_each_piece(count, [&](auto piece) HWY_ATTR { total += piece.load(x); });
  return hn::ReduceSum(kFloat, total) / static_cast<float>(count);
}

float uncapped_loss(float* logits, int64_t count, int32_t label, float scale, const LossTerms& terms) {
  const float smoothing = terms.label_smoothing;
  const float top = largest(logits, count);
  const float wanted = logits[label] + (smoothing > 0 ? smoothing * (mean_of(logits, count) - logits[label]) : 0);
  Floats totals = all(0);
  for_each_piece(count, [&](auto piece) HWY_ATTR {
    const Floats powers = exponential(piece.load(logits, kLowest) - all(top));
    piece.store(powers, logits);
    totals += powers;
  });
  const float total = hn::ReduceSum(kFloat, totals);
  const float log_total = top + std::log(total);
  const Floats factor = all(scale * (1 + 2 * terms.z_loss * log_total) / total);
  const Floats spread = all(scale * smoothing / static_cast<float>(count));
  for_each_piece(count,
                 [&](auto piece) HWY_ATTR { piece.store(hn::MulSub(piece.load(logits), factor, spread), logits); });
  logits[label] -= scale * (1 - smoothing);
  return top - wanted + std::log(total) + terms.z_loss * log_total * log_total;
}

struct Moments {
  float mean;
  float scale;
};

HWY_INLINE Moments moments_of(const NormRows& in, const float* x) {
  const auto width = static_cast<float>(in.width);
  Floats total = all(0);
  if (in.centre) for_each_piece(in.width, [&](auto piece) HWY_ATTR { total += piece.load(x); });
  const float mean = hn::ReduceSum(kFloat, total) / width;
  Floats squares = all(0);
  for_each_piece(in.width, [&](auto piece) HWY_ATTR {
    const Floats centred = piece.load(x, mean) - all(mean);
    squares = hn::MulAdd(centred, centred, squares);
  });
  return {mean, 1 / std::sqrt(hn::ReduceSum(kFloat, squares) / width + in.epsilon)};
}

}  // namespace

void copy_rows(const float* from, int64_t from_step, int64_t rows, int64_t width, float* to, int64_t to_step) {
  for (int64_t row = 0; row < rows; ++row, from += from_step, to += to_step) {
    for_each_piece(width, [&](auto piece) HWY_ATTR {
      hwy::Prefetch(from + 4 * from_step + piece.first);
      piece.store(piece.load(from), to);
    });
  }
}

// Each 128 bits of a vector turn a square of 4 × 4, from rows that are 4 further down than the last.
void transpose(const float* from, int64_t from_step, int64_t rows, int64_t width, float* to, int64_t to_step) {
  constexpr hn::CappedTag<float, 8> kTall;
  constexpr int64_t kRows = hn::MaxLanes(kTall);
  const auto load = [&](const float* x) HWY_ATTR {
#if HWY_MAX_BYTES > 16
    constexpr hn::Full128<float> kSquare;
    return hn::Combine(kTall, hn::LoadU(kSquare, x + 4 * from_step), hn::LoadU(kSquare, x));
#else
    return hn::LoadU(kTall, x);
#endif
  };
  const int64_t whole_rows = rows / kRows * kRows;
  const int64_t whole_width = width / 4 * 4;
  for (int64_t row = 0; row < whole_rows; row += kRows) {
    for (int64_t column = 0; column < whole_width; column += 4) {
      const float* x = from + row * from_step + column;
      hwy::Prefetch(x + (kRows + column / 4 % 4) * from_step);
      hwy::Prefetch(x + (kRows + 4 + column / 4 % 4) * from_step);
      const auto [first, second, third, fourth] =
          std::array{load(x), load(x + from_step), load(x + 2 * from_step), load(x + 3 * from_step)};
      const auto low = std::array{hn::InterleaveLower(kTall, first, third), hn::InterleaveLower(kTall, second, fourth)};
      const auto high =
          std::array{hn::InterleaveUpper(kTall, first, third), hn::InterleaveUpper(kTall, second, fourth)};
      float* y = to + column * to_step + row;
      hn::StoreU(hn::InterleaveLower(kTall, low[0], low[1]), kTall, y);
      hn::StoreU(hn::InterleaveUpper(kTall, low[0], low[1]), kTall, y + to_step);
      hn::StoreU(hn::InterleaveLower(kTall, high[0], high[1]), kTall, y + 2 * to_step);
      hn::StoreU(hn::InterleaveUpper(kTall, high[0], high[1]), kTall, y + 3 * to_step);
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < whole_rows ? whole_width : 0; column < width; ++column) {
      to[column * to_step + row] = from[row * from_step + column];
    }
  }
}

void add_rows(const float* x, int64_t rows, int64_t width, float* sums) {
  for (const float* row = x; row < x + rows * width; row += width) {
    for_each_piece(width, [&](auto piece) HWY_ATTR { piece.store(piece.load(sums) + piece.load(row), sums); });
  }
}

double sum_of_squares(const float* x, int64_t count) {
  constexpr int64_t kFloatRun = 1024;  // a longer sum in float32 would lose digits
  double total = 0;
  for (int64_t first = 0; first < count; first += kFloatRun) {
    Floats squares = all(0);
    for_each_piece(std::min(kFloatRun, count - first), [&](auto piece) HWY_ATTR {
      const Floats values = piece.load(x + first);
      squares = hn::MulAdd(values, values, squares);
    });
    total += hn::ReduceSum(kFloat, squares);
  }
  return total;
}

void to_bf16(const float* x, int64_t count, uint16_t* narrow) {
  const hn::Rebind<hwy::bfloat16_t, hn::ScalableTag<float>> half;
  const hn::RebindToUnsigned<decltype(half)> bits;
  for_each_piece(count, [&](auto piece) HWY_ATTR {
    hn::StoreN(hn::BitCast(bits, hn::DemoteTo(half, piece.load(x))), bits, narrow + piece.first, piece.count);
  });
}

int32_t argmax(const float* x, int64_t count) {
  return static_cast<int32_t>(std::find(x, x + count - 1, largest(x, count)) - x);
}

float cross_entropy(float* logits, int64_t count, int32_t label, float scale, const LossTerms& terms) {
  if (label < 0 || label >= count) {
    std::fill_n(logits, count, 0);
    return 0;
  }
  if (terms.softcap == 0) return uncapped_loss(logits, count, label, scale, terms);
  float* derivatives = Scratch(count).take(count);
  cap(logits, count, terms.softcap, derivatives);
  const float loss = uncapped_loss(logits, count, label, scale, terms);
  for_each_piece(count,
                 [&](auto piece) HWY_ATTR { piece.store(piece.load(logits) * piece.load(derivatives), logits); });
  return loss;
}

void norm(const NormRows& in, const float* bias, float* y) {
  for (const float* x = in.x; x < in.x + in.rows * in.width; x += in.width, y += in.width) {
    const Moments row = moments_of(in, x);
    for_each_piece(in.width, [&](auto piece) HWY_ATTR {
      piece.store(hn::MulAdd((piece.load(x) - all(row.mean)) * all(row.scale), piece.load(in.weight), piece.load(bias)),
                  y);
    });
  }
}

void norm_gradient(const NormRows& in, const float* y_grads, float* x_grads, float* parameter_grads) {
  const auto width = static_cast<float>(in.width);
  float* bias_grads = parameter_grads + in.width;
  for (const float* x = in.x; x < in.x + in.rows * in.width; x += in.width, y_grads += in.width, x_grads += in.width) {
    const Moments row = moments_of(in, x);
    Floats total = all(0);
    Floats along = all(0);
    for_each_piece(in.width, [&](auto piece) HWY_ATTR {
      const Floats unit = (piece.load(x) - all(row.mean)) * all(row.scale);
      const Floats grads = piece.load(y_grads);
      piece.store(hn::MulAdd(grads, unit, piece.load(parameter_grads)), parameter_grads);
      piece.store(grads + piece.load(bias_grads), bias_grads);
      const Floats weighted = grads * piece.load(in.weight);
      total += weighted;
      along = hn::MulAdd(weighted, unit, along);
    });
    total = all(in.centre ? hn::ReduceSum(kFloat, total) / width : 0);
    along = all(hn::ReduceSum(kFloat, along) / width);
    for_each_piece(in.width, [&](auto piece) HWY_ATTR {
      const Floats unit = (piece.load(x) - all(row.mean)) * all(row.scale);
      piece.store(hn::NegMulAdd(unit, along, piece.load(y_grads) * piece.load(in.weight) - total) * all(row.scale),
                  x_grads);
    });
  }
}

}  // namespace ablate::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ablate::simd {

HWY_EXPORT(copy_rows);
HWY_EXPORT(transpose);
HWY_EXPORT(add_rows);
HWY_EXPORT(sum_of_squares);
HWY_EXPORT(to_bf16);
HWY_EXPORT(argmax);
HWY_EXPORT(cross_entropy);
HWY_EXPORT(norm);
HWY_EXPORT(norm_gradient);

void copy_rows(const float* from, int64_t from_step, int64_t rows, int64_t width, float* to, int64_t to_step) {
  HWY_DYNAMIC_DISPATCH(copy_rows)(from, from_step, rows, width, to, to_step);
}

void transpose(const float* from, int64_t from_step, int64_t rows, int64_t width, float* to, int64_t to_step) {
  HWY_DYNAMIC_DISPATCH(transpose)(from, from_step, rows, width, to, to_step);
}

void add_rows(const float* x, int64_t rows, int64_t width, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_rows)(x, rows, width, sums);
}

double sum_of_squares(const float* x, int64_t count) { return HWY_DYNAMIC_DISPATCH(sum_of_squares)(x, count); }

void to_bf16(const float* x, int64_t count, uint16_t* narrow) { HWY_DYNAMIC_DISPATCH(to_bf16)(x, count, narrow); }

int32_t argmax(const float* x, int64_t count) { return HWY_DYNAMIC_DISPATCH(argmax)(x, count); }

float cross_entropy(float* logits, int64_t count, int32_t label, float scale, const LossTerms& terms) {
  return HWY_DYNAMIC_DISPATCH(cross_entropy)(logits, count, label, scale, terms);
}

void norm(const NormRows& in, const float* bias, float* y) { HWY_DYNAMIC_DISPATCH(norm)(in, bias, y); }

void norm_gradient(const NormRows& in, const float* y_grads, float* x_grads, float* parameter_grads) {
  HWY_DYNAMIC_DISPATCH(norm_gradient)(in, y_grads, x_grads, parameter_grads);
}

}  // namespace ablate::simd
#endif
