// Convolutions and pooling, as shifted slices and products, which run on every device and under vectorize.

#include <algorithm>
#include <cmath>

#include "ablate/traced/ops/call.h"
#include "ablate/traced/ops/shared.h"
#include "ablate/traced/ops/table.h"

namespace ablate {
namespace {

// Beyond this, the entries of a window are gathered and not sliced one by one.
constexpr int64_t kMostSlices = 32;

struct SlidingWindow {
  int64_t size;
  int64_t step;
  int64_t dilation;
  int64_t padding;  // before the axis
  int64_t count;

  // As long as the windows reach.
  Tensor padded(const Tensor& x, int64_t axis, double value) const {
    const int64_t reach = (count - 1) * step + (size - 1) * dilation + 1;
    return pad_or_cut(x, axis, padding, reach - padding - x.dim(axis), value);
  }

  // The same entry of each window.
  Tensor tap(const Tensor& padded_x, int64_t axis, int64_t entry) const {
    return strided_slice(padded_x, axis, entry * dilation, count, step);
  }

  // The axis becomes two: the windows, and their entries.
  Tensor apply(const Tensor& x, int64_t axis, double value = 0) const {
    const Tensor whole = padded(x, axis, value);
    if (size > kMostSlices) {
      const Tensor starts = iota(DType::kI32, {count, 1}, 0) * static_cast<double>(step);
      return take_along(whole, axis, starts + iota(DType::kI32, {1, size}, 1) * static_cast<double>(dilation));
    }
    Tensors taps;
    for (int64_t entry = 0; entry < size; ++entry) taps.push_back(unsqueeze(tap(whole, axis, entry), axis + 1));
    return concat(taps, axis + 1);
  }
};

using SlidingWindows = std::vector<SlidingWindow>;

// A setting may be given once for all axes.
int64_t setting_for(const OpCall& call, const char* name, size_t axis, int64_t otherwise) {
  const std::vector<int64_t> values = call.integers(name);
  return values.empty() ? otherwise : values.at(values.size() == 1 ? 0 : axis);
}

// Along the last axes of the result.
SlidingWindows windows_for(const OpCall& call, const Shape& sizes, bool steps_by_size) {
  const Shape shape = call.shape();
  SlidingWindows windows;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    windows.push_back({sizes[axis], setting_for(call, "stride", axis, steps_by_size ? sizes[axis] : 1),
                       setting_for(call, "dilation", axis, 1), setting_for(call, "padding", axis, 0),
                       shape.at(shape.size() - sizes.size() + axis)});
    if (std::min({sizes[axis], windows.back().step, windows.back().dilation}) < 1) fail("a window must be positive");
  }
  return windows;
}

// From [batch, places..., channels] to [batch × windows, a window's entries, channels].
Tensor patches_of(Tensor x, const SlidingWindows& windows) {
  const int64_t axes = std::ssize(windows);
  Axes order = {0};
  int64_t entries = 1;
  for (int64_t axis = 0; axis < axes; ++axis) {
    x = windows[axis].apply(x, 1 + 2 * axis);
    order.insert(order.begin() + 1 + axis, 1 + 2 * axis);
    order.push_back(2 + 2 * axis);
    entries *= windows[axis].size;
  }
  order.push_back(1 + 2 * axes);
  return reshape(transpose(x, order), {-1, entries, x.dim(-1)});
}

// `weight` is [channels, entries].
Tensor depthwise(const Tensor& x, const Tensor& weight, const SlidingWindows& windows) {
  const SlidingWindow& window = windows.at(0);
  if (windows.size() > 1 || window.size > kMostSlices)
    return sum(patches_of(x, windows) * transpose(weight, {1, 0}), {1});
  const Tensor whole = window.padded(x, 1, 0);
  Tensor total;
  for (int64_t entry = 0; entry < window.size; ++entry) {
    const Tensor term = window.tap(whole, 1, entry) * reshape(slice(weight, 1, entry, entry + 1), {-1});
    total = total ? total + term : term;
  }
  return total;
}

// `weight` is [groups, outputs of a group, inputs of a group, entries].
Tensor grouped(const Tensor& x, const Tensor& weight, const SlidingWindows& windows, DType compute) {
  const int64_t groups = weight.dim(0);
  const int64_t depth = weight.dim(2) * weight.dim(3);
  const Tensor patches = reshape(patches_of(x, windows), {-1, weight.dim(3), groups, weight.dim(2)});
  const Tensor rows = reshape(transpose(patches, {2, 0, 1, 3}), {groups, -1, depth});
  const Tensor filters = reshape(transpose(weight, {0, 1, 3, 2}), {groups, -1, depth});
  return transpose(broadcast_product(rows, filters, Transposed::kRight, compute), {1, 0, 2});
}

Tensor convolving(const OpCall& call) {
  const Tensor kernel = call.operand("weight");
  const int64_t groups = call.integer("groups");
  if (kernel.rank() < 3 || groups < 1 || element_count(kernel.shape()) == 0) fail("{} is no kernel", kernel.describe());
  Tensor x = call.operand("self");
  x = move_axis(x.rank() < kernel.rank() ? unsqueeze(x, 0) : x, 1, -1);
  if (x.rank() != kernel.rank()) fail("{} does not fit its kernel", x.describe());
  SlidingWindows windows = windows_for(call, Shape(kernel.shape().begin() + 2, kernel.shape().end()), false);
  Tensor weight = reshape(kernel, {groups, kernel.dim(0) / groups, kernel.dim(1), -1});
  if (call.flag("transposed")) {
    weight = flip(transpose(weight, {0, 2, 1, 3}), {3});
    for (int64_t axis = 1; SlidingWindow& window : windows) {
      x = spread_out(x, axis++, std::exchange(window.step, 1));
      window.padding = (window.size - 1) * window.dilation - window.padding;
    }
  }
  Shape shape = {x.dim(0)};
  for (const SlidingWindow& window : windows) shape.push_back(window.count);
  shape.push_back(groups * weight.dim(1));
  const bool is_depthwise = weight.dim(1) == 1 && weight.dim(2) == 1;
  const Tensor y = reshape(is_depthwise ? depthwise(x, reshape(weight, {groups, -1}), windows)
                                        : grouped(x, weight, windows, call.host().compute),
                           shape);
  return move_axis(call.has("bias") ? y + call.operand("bias") : y, -1, 1);
}

// How many entries of each window an average counts.
Tensor counted_entries(const OpCall& call, const SlidingWindow& window, int64_t size) {
  const int64_t border = call.flag("count_include_pad") ? window.padding : 0;
  const Tensor starts =
      iota(DType::kF32, {window.count}, 0) * static_cast<double>(window.step) - static_cast<double>(window.padding);
  return minimum(starts + static_cast<double>(window.size), static_cast<double>(size + border)) -
         maximum(starts, static_cast<double>(-border));
}

// A maximum or an average over a box is one along each of its axes in turn.
Tensor pooling(const OpCall& call, size_t axes, bool is_max) {
  Shape sizes;
  for (size_t axis = 0; axis < axes; ++axis) sizes.push_back(setting_for(call, "kernel_size", axis, 1));
  Tensor x = call.operand("self");
  const bool has_divisor = call.has("divisor_override");
  for (int64_t axis = x.rank() - std::ssize(sizes); const SlidingWindow& window : windows_for(call, sizes, true)) {
    const int64_t size = x.dim(axis_within(axis, x.rank()));
    x = is_max ? max(window.apply(x, axis, -HUGE_VAL), {axis + 1}) : sum(window.apply(x, axis), {axis + 1});
    if (!is_max && !has_divisor) x = x / broadcast(counted_entries(call, window, size), x.shape(), {axis});
    ++axis;
  }
  return has_divisor ? x / call.number("divisor_override") : x;
}

Tensor adaptive_average(const OpCall& call) {
  Tensor x = call.operand("self");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Shape shape = {x.dim(axis), call.shape().at(axis)};
    if (shape[0] == shape[1]) continue;
    // On a common scale, an input and an output each cover a stretch. An output averages the inputs that it overlaps.
    const Tensor inputs = iota(DType::kI32, shape, 0) * static_cast<double>(shape[1]);
    const Tensor outputs = iota(DType::kI32, shape, 1) * static_cast<double>(shape[0]);
    const Tensor overlaps = convert(
        less(inputs, outputs + static_cast<double>(shape[0])) & less(outputs, inputs + static_cast<double>(shape[1])),
        DType::kF32);
    const Tensor shares = overlaps / sum(overlaps, {0});
    x = move_axis(broadcast_product(move_axis(x, axis, -1), shares, Transposed::kNeither, DType::kF32), -1, axis);
  }
  return x;
}

}  // namespace

void add_window_ops(TracedOps& ops) {
  ops.add("convolution", convolving);
  for (const size_t axes : {1, 2}) {
    ops.add(strf("max_pool{}d", axes), [axes](const OpCall& call) { return pooling(call, axes, true); });
    ops.add(strf("avg_pool{}d", axes), [axes](const OpCall& call) { return pooling(call, axes, false); });
  }
  ops.add("adaptive_avg_pool", adaptive_average);
  ops.add_by_parts("unfold", [](const OpCall& call) {
    const int64_t axis = call.axis("dimension");
    const Shape shape = call.shape();
    const SlidingWindow window = {shape.at(shape.size() - 1), call.integer("step"), 1, 0, shape.at(axis)};
    return move_axis(window.apply(call.tensor(), axis), axis + 1, -1);
  });
}

}  // namespace ablate
