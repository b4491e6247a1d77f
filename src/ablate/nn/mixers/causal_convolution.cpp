#include "ablate/nn/mixers/causal_convolution.h"

#include "ablate/graph/ops.h"
#include "ablate/nn/linear.h"

namespace ablate {
namespace {

// For each entry of a filter, the inputs that it multiplies, [rows, length, channels] as `x` is.
Tensors taps_within_sequences(const Tensor& x, const Tensor& segment_ids, int64_t kernel_size) {
  Tensors taps;
  for (int64_t lag = kernel_size - 1; lag > 0; --lag) {
    const auto earlier = [&](const Tensor& y) { return slice(pad(y, 1, lag, 0), 1, 0, y.dim(1)); };
    taps.push_back(select(equal(earlier(segment_ids), segment_ids), earlier(x), 0));
  }
  taps.push_back(x);
  return taps;
}

// The same for rows that go on from the last pass, whose last inputs are the state.
Tensors taps_after_state(const Scope& at, const Tensor& x, const Tensor& segment_ids, int64_t kernel_size) {
  if (kernel_size == 1) return {x};
  const Tensor before = at.state("inputs", {x.dim(0), kernel_size - 1, x.dim(2)});
  const Tensor all = concat({before, select(at_least(segment_ids, 0), x, 0)}, 1);
  at.set_state("inputs", slice(all, 1, x.dim(1), all.dim(1)));
  Tensors taps;
  taps.reserve(kernel_size);
  for (int64_t first = 0; first < kernel_size; ++first) taps.push_back(slice(all, 1, first, first + x.dim(1)));
  return taps;
}

}  // namespace

Tensor causal_convolution(const Scope& at, const Tensor& x, const Units& channels, int64_t kernel_size, bool bias) {
  const OpLabel named = at.label();
  const BatchShape& shape = at.tokens().shape;
  const Tensor rows = reshape(to_f32(at.hook("input", x)), {shape.rows, shape.row_length, -1});
  const Tensor segment_ids = reshape(at.tokens().segment_ids, {shape.rows, shape.row_length, 1});
  const Tensors taps = at.is_cached() ? taps_after_state(at, rows, segment_ids, kernel_size)
                                      : taps_within_sequences(rows, segment_ids, kernel_size);

  const Tensor filters =
      to_f32(at.for_product(at.parameter("weight", {channels, Units::plain(kernel_size)}, Init::kFilter)));
  Tensor y = bias ? for_each_row(at, at.parameter("bias", {channels}, Init::kZeros), x) : Tensor();
  for (int64_t i = 0; i < kernel_size; ++i) {
    const Tensor term = reshape(taps[i], x.shape()) * for_each_row(at, reshape(slice(filters, 1, i, i + 1), {-1}), x);
    y = y ? y + term : term;
  }
  return at.hook(y);
}

}  // namespace ablate
