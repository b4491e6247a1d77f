// Complex numbers are pairs of real tensors, so their gradients need no rules. A Fourier transform is a product.

#include <cmath>
#include <numbers>

#include "ablate/graph/elementary.h"
#include "ablate/traced/ops/call.h"
#include "ablate/traced/ops/shared.h"
#include "ablate/traced/ops/table.h"

namespace ablate {
namespace {

// The real part, then the imaginary one.
Tensors parts_of(const OpCall& call, const char* name = "self") {
  return {call.operand(name, DType::kF32), call.imaginary().operand(name, DType::kF32)};
}

template <class Times>
Tensors complex_product(const Tensors& a, const Tensors& b, const Times& times) {
  return {times(a[0], b[0]) - times(a[1], b[1]), times(a[0], b[1]) + times(a[1], b[0])};
}

Tensors complex_product(const Tensors& a, const Tensors& b) { return complex_product(a, b, std::multiplies<>()); }

Tensors complex_matmul(const Tensors& a, const Tensors& b) {
  return complex_product(a, b, [](const Tensor& left, const Tensor& right) {
    return broadcast_product(left, right, Transposed::kNeither, DType::kF32);
  });
}

Tensor squared_size(const Tensors& z) { return z[0] * z[0] + z[1] * z[1]; }
Tensors complex_inverse(const Tensors& z) { return {z[0] / squared_size(z), -z[1] / squared_size(z)}; }

// One axis of a transform over `points` points, from the entries that `z` has to `outputs` entries.
Tensors transformed(const Tensors& z, int64_t axis, int64_t points, int64_t outputs, bool forward,
                    int64_t normalization) {
  constexpr int64_t kMostPoints = 16384;
  if (points < 1 || points > kMostPoints)
    fail("a Fourier transform may have {} points at most, not {}", kMostPoints, points);
  const Shape shape = {z[0].dim(axis), outputs};
  // Whole turns are taken off exactly.
  const Tensor steps = floor_remainder(iota(DType::kI32, shape, 0) * iota(DType::kI32, shape, 1),
                                       constant(static_cast<double>(points), DType::kI32));
  const Tensor angles =
      convert(steps, DType::kF32) * ((forward ? -2 : 2) * std::numbers::pi / static_cast<double>(points));
  const double scale = std::pow(static_cast<double>(points), -0.5 * static_cast<double>(normalization));
  const auto as_matrix = [&](const Tensor& x) { return unsqueeze(move_axis(x, axis, -1), 0); };
  Tensors y = complex_matmul({as_matrix(z[0]), as_matrix(z[1])}, {cos(angles) * scale, sin(angles) * scale});
  for (Tensor& part : y) part = move_axis(reshape(part, Shape(part.shape().begin() + 1, part.shape().end())), -1, axis);
  return y;
}

// Of a real signal's spectrum, the last of the axes holds only half.
Tensors fourier_transform(const OpCall& call, bool forward) {
  Tensors z = parts_of(call);
  for (const int64_t given : call.integers("dim")) {
    const int64_t axis = axis_within(given, z[0].rank());
    z = transformed(z, axis, z[0].dim(axis), call.shape().at(axis), forward, call.integer("normalization"));
  }
  return z;
}

Tensors inverse_of_real_transform(const OpCall& call) {
  Tensors z = parts_of(call);
  const Axes axes = call.integers("dim");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axis_within(axes[i], z[0].rank());
    const int64_t points = call.shape().at(axis);
    if (i + 1 == axes.size()) {
      // Each frequency stands for its mirror image too, but for those that are their own.
      const Tensor frequency = iota(DType::kI32, z[0].shape(), axis);
      const Tensor is_single = equal(frequency, 0) | equal(frequency * 2, static_cast<double>(points));
      for (Tensor& part : z) part = slice(select(is_single, part, part * 2), axis, 0, points / 2 + 1);
    }
    z = transformed(z, axis, points, points, false, call.integer("normalization"));
  }
  return {z[0]};
}

}  // namespace

void add_complex_ops(TracedOps& ops) {
  const std::map<std::string, SeveralResults> rules = {
      {"complex",
       [](const OpCall& call) {
         return Tensors{broadcast_to(call.operand("real"), call.shape()),
                        broadcast_to(call.operand("imag"), call.shape())};
       }},
      {"view_as_complex",
       [](const OpCall& call) { return Tensors{slice(call.tensor(), -1, 0, 1), slice(call.tensor(), -1, 1, 2)}; }},
      {"view_as_real",
       [](const OpCall& call) {
         const Tensors z = parts_of(call);
         return Tensors{concat({unsqueeze(z[0], -1), unsqueeze(z[1], -1)}, -1)};
       }},
      {"conj", [](const OpCall& call) { return Tensors{parts_of(call)[0], -parts_of(call)[1]}; }},
      {"abs", [](const OpCall& call) { return Tensors{root_of_squares(squared_size(parts_of(call)))}; }},
      {"angle", [](const OpCall& call) { return Tensors{atan2(parts_of(call)[1], parts_of(call)[0])}; }},
      {"exp",
       [](const OpCall& call) {
         const Tensors z = parts_of(call);
         return Tensors{exp(z[0]) * cos(z[1]), exp(z[0]) * sin(z[1])};
       }},
      {"reciprocal", [](const OpCall& call) { return complex_inverse(parts_of(call)); }},
      {"mul", [](const OpCall& call) { return complex_product(parts_of(call), parts_of(call, "other")); }},
      {"div",
       [](const OpCall& call) { return complex_product(parts_of(call), complex_inverse(parts_of(call, "other"))); }},
      {"matmul", [](const OpCall& call) { return complex_matmul(parts_of(call), parts_of(call, "other")); }},
      {"_fft_r2c", [](const OpCall& call) { return fourier_transform(call, true); }},
      {"_fft_c2c", [](const OpCall& call) { return fourier_transform(call, call.flag("forward")); }},
      {"_fft_c2r", inverse_of_real_transform},
  };
  for (const auto& [name, rule] : rules) ops[name].on_complex = rule;
}

}  // namespace ablate
