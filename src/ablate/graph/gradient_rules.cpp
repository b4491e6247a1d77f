#include "ablate/graph/gradient_rules.h"

#include <algorithm>
#include <numbers>

#include "ablate/base/error.h"
#include "ablate/graph/convolution.h"
#include "ablate/graph/ops.h"

namespace ablate {
namespace {

// Spreads the result of a reduction back over the axes that it removed.
Tensor unreduce(const Tensor& reduced, const Tensor& original, const Axes& removed) {
  Axes kept = axis_range(0, original.rank());
  std::erase_if(kept, [&](int64_t axis) { return std::ranges::binary_search(removed, axis); });
  return broadcast(reduced, original.shape(), kept);
}

Tensor unbroadcast(const Tensor& g, const Tensor& original, const Axes& placed) {
  Axes spread = axis_range(0, g.rank());
  for (int64_t i = 0; i < original.rank(); ++i) {
    if (original.dim(i) == g.dim(placed[i])) std::erase(spread, placed[i]);
  }
  return reshape(sum(g, spread), original.shape());
}

Tensors matmul_gradients(const Tensor& y, const Tensor& gradient) {
  using enum Transposed;
  const Tensor& a = y->inputs[0];
  const Tensor& b = y->inputs[1];
  const Tensor g = convert(gradient, a.dtype());
  const bool left = y->numbers[0] != 0;
  const bool right = y->numbers[1] != 0;
  return {left ? matmul(b, g, right ? kBoth : kRight) : matmul(g, b, right ? kNeither : kRight),
          right ? matmul(g, a, left ? kBoth : kLeft) : matmul(a, g, left ? kNeither : kLeft)};
}

Tensors concat_gradients(const Tensor& y, const Tensor& g) {
  const int64_t axis = y->numbers[0];
  Tensors parts;
  int64_t begin = 0;
  for (const Tensor& part : y->inputs) {
    parts.push_back(slice(g, axis, begin, begin + part.dim(axis)));
    begin += part.dim(axis);
  }
  return parts;
}

Axes inverse(const Axes& permutation) {
  Axes result(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) result[permutation[i]] = i;
  return result;
}

}  // namespace

Tensors input_gradients(const Tensor& y, const Tensor& g) {
  const Tensors& in = y->inputs;
  const Tensor& x = in.at(0);
  const std::vector<int64_t>& numbers = y->numbers;
  const auto either = [&](const Tensor& first) { return Tensors{select(first, g, 0), select(first, 0, g)}; };
  switch (y->op) {
    case Op::kNegate: return {-g};
    case Op::kAbs: return {select(less(x, 0), -g, g)};
    case Op::kExp: return {g * y};
    case Op::kLog: return {g / x};
    case Op::kLog1p: return {g / (x + 1)};
    case Op::kSqrt: return {g * 0.5 / y};
    case Op::kRsqrt: return {g * -0.5 * y / x};
    case Op::kTanh: return {g * (1 - y * y)};
    case Op::kLogistic: return {g * y * (1 - y)};
    case Op::kErf: return {g * (2 * std::numbers::inv_sqrtpi) * exp(-(x * x))};
    case Op::kSin: return {g * cos(x)};
    case Op::kCos: return {-(g * sin(x))};
    case Op::kAdd: return {g, g};
    case Op::kSubtract: return {g, -g};
    case Op::kMultiply: return {g * in[1], g * x};
    case Op::kDivide: return {g / in[1], -(g * y / in[1])};
    case Op::kMaximum: return either(greater(x, in[1]));
    case Op::kMinimum: return either(less(x, in[1]));
    case Op::kSelect: return {{}, select(x, g, 0), select(x, 0, g)};
    case Op::kConvert: return {convert(g, x.dtype())};
    case Op::kBroadcast: return {unbroadcast(g, x, numbers)};
    case Op::kReshape: return {reshape(g, x.shape())};
    case Op::kTranspose: return {transpose(g, inverse(numbers))};
    case Op::kSlice: return {pad(g, numbers[0], numbers[1], x.dim(numbers[0]) - numbers[1] - y.dim(numbers[0]))};
    case Op::kPad: return {slice(g, numbers[0], numbers[1], numbers[1] + x.dim(numbers[0]))};
    case Op::kConcat: return concat_gradients(y, g);
    case Op::kSum: return {unreduce(g, x, numbers)};
    case Op::kMax: {
      const Tensor wins = convert(equal(x, unreduce(y, x, numbers)), x.dtype());
      return {wins * unreduce(g / sum(wins, numbers), x, numbers)};
    }
    case Op::kMatmul: return matmul_gradients(y, g);
    case Op::kConvolve: return convolution_gradients(y, g);
    case Op::kTake: return {scatter_add(g, in[1], x.dim(0))};
    case Op::kScatterAdd: return {take(g, in[1])};
    case Op::kStopGradient: return {};
    case Op::kConstrain: return {g};
    case Op::kCustomGradient: {
      Tensors parts = y->rule({in.begin() + 1, in.end()}, x, g);
      parts.insert(parts.begin(), Tensor());
      return parts;
    }
    default: fail("gradient: op {} has no rule; wrap it in with_gradient", static_cast<int>(y->op));
  }
}

}  // namespace ablate
