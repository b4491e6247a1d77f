// The ops that move, combine or wrap elements, with their shape checks.

#include <algorithm>

#include "ablate/base/error.h"
#include "ablate/graph/ops.h"

namespace ablate {
namespace {

int64_t checked_axis(const char* name, const Tensor& x, int64_t axis) {
  if (axis < -x.rank() || axis >= x.rank()) fail("{}: {} has no axis {}", name, x.describe(), axis);
  return axis < 0 ? axis + x.rank() : axis;
}

Tensor reduce(Op op, const char* name, const Tensor& x, Axes axes) {
  if (axes.empty()) return x;
  for (int64_t& axis : axes) axis = checked_axis(name, x, axis);
  std::ranges::sort(axes);
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) shape.push_back(x.dim(axis));
  }
  return Tensor({op, x.dtype(), shape, {x}, axes});
}

void check_indices(const char* name, const Tensor& rows, const Tensor& indices) {
  if (rows.rank() < 1 || indices.rank() != 1 || indices.dtype() != DType::kI32) {
    fail("{}: needs rows and a vector of i32, not {} and {}", name, rows.describe(), indices.describe());
  }
}

void check_start(const char* name, const Tensor& start) {
  if (start.rank() != 0 || start.dtype() != DType::kI32) fail("{}: needs one i32, not {}", name, start.describe());
}

}  // namespace

Tensor broadcast(const Tensor& x, Shape shape, Axes axes) {
  bool fits = std::ssize(axes) == x.rank() && std::ranges::is_sorted(axes);
  for (int64_t i = 0; fits && i < x.rank(); ++i) fits = x.dim(i) == 1 || x.dim(i) == shape.at(axes[i]);
  if (!fits) fail("broadcast: {} does not fit axes {} of {}", x.describe(), shape_text(axes), shape_text(shape));
  if (shape == x.shape()) return x;
  if (x->op == Op::kConstant) return constant(x->scalar, x.dtype(), std::move(shape));
  return Tensor({Op::kBroadcast, x.dtype(), std::move(shape), {x}, std::move(axes)});
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (x.rank() > std::ssize(shape)) fail("broadcast: {} has more axes than {}", x.describe(), shape_text(shape));
  return broadcast(x, shape, axis_range(std::ssize(shape) - x.rank(), std::ssize(shape)));
}

Tensor reshape(const Tensor& x, Shape shape) {
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = element_count(x.shape()) / std::max<int64_t>(1, -element_count(shape));
  }
  if (element_count(shape) != element_count(x.shape())) {
    fail("reshape: {} cannot become {}", x.describe(), shape_text(shape));
  }
  if (shape == x.shape()) return x;
  return Tensor({Op::kReshape, x.dtype(), std::move(shape), {x}});
}

Tensor unsqueeze(const Tensor& x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, shape);
}

Tensor transpose(const Tensor& x, Axes permutation) {
  if (!std::ranges::is_permutation(permutation, axis_range(0, x.rank()))) {
    fail("transpose: {} does not permute {}", shape_text(permutation), x.describe());
  }
  Shape shape;
  for (const int64_t axis : permutation) shape.push_back(x.dim(axis));
  return Tensor({Op::kTranspose, x.dtype(), shape, {x}, std::move(permutation)});
}

Tensor slice(const Tensor& x, int64_t axis, int64_t begin, int64_t end) {
  axis = checked_axis("slice", x, axis);
  if (begin < 0 || begin > end || end > x.dim(axis)) {
    fail("slice: {} to {} is outside axis {} of {}", begin, end, axis, x.describe());
  }
  Shape shape = x.shape();
  shape[axis] = end - begin;
  return shape == x.shape() ? x : Tensor({Op::kSlice, x.dtype(), shape, {x}, {axis, begin}});
}

Tensor pad(const Tensor& x, int64_t axis, int64_t before, int64_t after) {
  axis = checked_axis("pad", x, axis);
  if (before < 0 || after < 0) fail("pad: {} and {} must not be negative", before, after);
  Shape shape = x.shape();
  shape[axis] += before + after;
  return shape == x.shape() ? x : Tensor({Op::kPad, x.dtype(), shape, {x}, {axis, before}});
}

Tensor concat(const Tensors& parts, int64_t axis) {
  const Tensor& first = parts.at(0);
  axis = checked_axis("concat", first, axis);
  Shape shape = first.shape();
  int64_t total = 0;
  for (const Tensor& part : parts) {
    shape[axis] = part.dim(axis);
    if (part.shape() != shape || part.dtype() != first.dtype()) {
      fail("concat: {} and {} do not join on axis {}", first.describe(), part.describe(), axis);
    }
    total += part.dim(axis);
  }
  shape[axis] = total;
  return parts.size() == 1 ? first : Tensor({Op::kConcat, first.dtype(), shape, parts, {axis}});
}

Tensor dynamic_slice(const Tensor& x, int64_t axis, const Tensor& start, int64_t size) {
  check_start("dynamic_slice", start);
  axis = checked_axis("dynamic_slice", x, axis);
  const Shape shape = slice(x, axis, 0, size).shape();
  return shape == x.shape() ? x : Tensor({Op::kDynamicSlice, x.dtype(), shape, {x, start}, {axis}});
}

Tensor dynamic_update(const Tensor& x, int64_t axis, const Tensor& start, const Tensor& part) {
  check_start("dynamic_update", start);
  axis = checked_axis("dynamic_update", x, axis);
  if (part.dtype() != x.dtype() || part.shape() != slice(x, axis, 0, part.dim(axis)).shape()) {
    fail("dynamic_update: {} is no part of axis {} of {}", part.describe(), axis, x.describe());
  }
  return part.shape() == x.shape() ? part
                                   : Tensor({Op::kDynamicUpdate, x.dtype(), x.shape(), {x, start, part}, {axis}});
}

Tensor sum(const Tensor& x, Axes axes) { return reduce(Op::kSum, "sum", x, std::move(axes)); }
Tensor sum(const Tensor& x) { return sum(x, axis_range(0, x.rank())); }
Tensor max(const Tensor& x, Axes axes) { return reduce(Op::kMax, "max", x, std::move(axes)); }

Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed) { return matmul(a, b, transposed, a.dtype()); }

Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed, DType result) {
  const bool left = transposed == Transposed::kLeft || transposed == Transposed::kBoth;
  const bool right = transposed == Transposed::kRight || transposed == Transposed::kBoth;
  if (a.rank() < 2 || a.rank() != b.rank() || a.dtype() != b.dtype() ||
      !std::equal(a.shape().begin(), a.shape().end() - 2, b.shape().begin()) ||
      a.dim(left ? -2 : -1) != b.dim(right ? -1 : -2)) {
    fail("matmul: cannot multiply {}{} by {}{}", a.describe(), left ? " transposed" : "", b.describe(),
         right ? " transposed" : "");
  }
  Shape shape(a.shape().begin(), a.shape().end() - 2);
  shape.push_back(a.dim(left ? -1 : -2));
  shape.push_back(b.dim(right ? -2 : -1));
  return Tensor({Op::kMatmul, result, shape, {a, b}, {left ? 1 : 0, right ? 1 : 0}});
}

Tensor take(const Tensor& table, const Tensor& indices) {
  check_indices("take", table, indices);
  Shape shape = table.shape();
  shape[0] = indices.dim(0);
  return Tensor({Op::kTake, table.dtype(), shape, {table, indices}});
}

Tensor scatter_add(const Tensor& rows, const Tensor& indices, int64_t count) {
  check_indices("scatter_add", rows, indices);
  if (rows.dim(0) != indices.dim(0))
    fail("scatter_add: {} has not one row for each of {}", rows.describe(), indices.describe());
  Shape shape = rows.shape();
  shape[0] = count;
  return Tensor({Op::kScatterAdd, rows.dtype(), shape, {rows, indices}});
}

Tensor stop_gradient(const Tensor& x) { return Tensor({Op::kStopGradient, x.dtype(), x.shape(), {x}}); }

Tensor with_gradient(const Tensor& value, const Tensors& inputs, GradientRule rule) {
  Tensors all = {value};
  all.insert(all.end(), inputs.begin(), inputs.end());
  return Tensor({.op = Op::kCustomGradient,
                 .dtype = value.dtype(),
                 .shape = value.shape(),
                 .inputs = all,
                 .rule = std::move(rule)});
}

Tensor constrain(const Tensor& x, int64_t split_axis) {
  return Tensor({Op::kConstrain, x.dtype(), x.shape(), {x}, {split_axis}});
}

Tensors barrier(const Tensors& values) {
  Tensors types;
  for (const Tensor& value : values) types.push_back(zeros_like(value));
  return results_of({.op = Op::kBarrier, .inputs = values, .results = types});
}

Tensors custom_call(const Tensors& inputs, const Tensors& results, std::string attributes) {
  return results_of({.op = Op::kCustomCall, .inputs = inputs, .text = std::move(attributes), .results = results});
}

Tensors kernel_call(std::string name, const Tensors& inputs, const Tensors& results, std::span<const int64_t> settings,
                    double flops) {
  std::vector<int64_t> words(kKernelSettings);
  words.insert(words.end(), settings.begin(), settings.end());
  return results_of({.op = Op::kKernel,
                     .inputs = inputs,
                     .numbers = words,
                     .scalar = flops,
                     .text = std::move(name),
                     .results = results});
}

}  // namespace ablate
