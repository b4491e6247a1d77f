#include "ablate/graph/functions.h"

#include <cmath>
#include <numbers>

namespace ablate {
namespace {

Tensor column(const Tensor& x) { return unsqueeze(x, -1); }

Tensor is_at(const Tensor& x, const Tensor& index) { return equal(iota(DType::kI32, x.shape(), -1), column(index)); }

}  // namespace

Tensor to_f32(const Tensor& x) { return x.dtype() == DType::kF64 ? x : convert(x, DType::kF32); }

Tensor relu(const Tensor& x) { return maximum(x, 0); }

Tensor gelu(const Tensor& x) {
  const Tensor wide = to_f32(x);
  return convert(wide * (0.5 + 0.5 * erf(wide * (1 / std::numbers::sqrt2))), x.dtype());
}

Tensor gelu_tanh(const Tensor& x) {
  const Tensor wide = to_f32(x);
  const Tensor inner = std::sqrt(2 / std::numbers::pi) * (wide + 0.044715 * (wide * wide * wide));
  return convert(wide * (0.5 + 0.5 * tanh(inner)), x.dtype());
}

Tensor silu(const Tensor& x) {
  const Tensor wide = to_f32(x);
  return convert(wide * sigmoid(wide), x.dtype());
}

// The plain form has a kink at 0 in each of its terms, which a logit of exactly 0 would feel.
Tensor softplus(const Tensor& x) {
  return with_gradient(relu(x) + log1p(exp(-abs(x))), {x},
                       [](const Tensors& in, const Tensor&, const Tensor& g) { return Tensors{g * sigmoid(in[0])}; });
}

Tensor mean(const Tensor& x) { return sum(x, {-1}) * (1.0 / static_cast<double>(x.dim(-1))); }

// The first of equal maxima, and the last index for a row of NaN.
Tensor argmax(const Tensor& x) {
  const auto last = static_cast<double>(x.dim(-1) - 1);
  return -max(select(equal(x, column(max(x, {-1}))), -iota(DType::kI32, x.shape(), -1), -last), {-1});
}

Tensor pick(const Tensor& x, const Tensor& index) { return sum(select(is_at(x, index), x, 0), {-1}); }

Tensor softmax(const Tensor& x) {
  const Tensor powers = exp(x - column(max(x, {-1})));
  return with_gradient(
      powers * column(1 / sum(powers, {-1})), {x},
      [](const Tensors&, const Tensor& y, const Tensor& g) { return Tensors{y * (g - column(sum(g * y, {-1})))}; });
}

Tensor masked_softmax(const Tensor& x, const Tensor& allowed) { return softmax(select(allowed, x, -1e30)); }

Tensor log_sum_exp(const Tensor& x) {
  const Tensor top = max(x, {-1});
  return with_gradient(
      top + log(sum(exp(x - column(top)), {-1})), {x},
      [](const Tensors& in, const Tensor& y, const Tensor& g) { return Tensors{column(g) * exp(in[0] - column(y))}; });
}

Tensor log_softmax(const Tensor& x) { return x - column(log_sum_exp(x)); }

Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  return select(less(labels, 0), 0, log_sum_exp(logits) - pick(logits, labels));
}

Tensor normalize(const Tensor& x, double epsilon, bool centre) {
  const Tensor centred = centre ? x - column(mean(x)) : x;
  const Tensor scale = column(rsqrt(mean(centred * centred) + epsilon));
  return with_gradient(centred * scale, {x, scale}, [centre](const Tensors& in, const Tensor& y, const Tensor& g) {
    const Tensor across = g - y * column(mean(g * y));
    return Tensors{in[1] * (centre ? across - column(mean(g)) : across)};
  });
}

Tensor normalize_in_one_pass(const Tensor& x, double epsilon, bool centre) {
  const double share = 1.0 / static_cast<double>(x.dim(-1));
  const Tensors kept = barrier(centre ? Tensors{x, sum(x * x, {-1}), sum(x, {-1})} : Tensors{x, sum(x * x, {-1})});
  const Tensor middle = centre ? kept[2] * share : zeros_like(kept[1]);
  const Tensor scale = column(rsqrt(maximum(kept[1] * share - middle * middle, 0) + epsilon));
  const auto rule = [centre, share](const Tensors& in, const Tensor& y, const Tensor& g) {
    const Tensors sums = barrier(centre ? Tensors{sum(g * y, {-1}), sum(g, {-1})} : Tensors{sum(g * y, {-1})});
    const Tensor across = g - y * column(sums[0] * share);
    return Tensors{in[1] * (centre ? across - column(sums[1] * share) : across)};
  };
  return with_gradient((kept[0] - column(middle)) * scale, {x, scale}, rule);
}

// Two multiply-and-shift rounds with Wellons' "lowbias32" constants. XLA's own generator differs between back ends.
Tensor hash_pair(const Tensor& key, const Operand& counter) {
  const Tensor count = counter.tensor ? convert(counter.tensor, DType::kU32) : constant(counter.number, DType::kU32);
  Tensor x = key ^ (count * 0x9e3779b9U);
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

Tensor dropout(const Tensor& x, const Tensor& bits, double rate) {
  return select(at_least(bits, std::floor(rate * 0x1p32)), x * (1 / (1 - rate)), 0);
}

}  // namespace ablate
