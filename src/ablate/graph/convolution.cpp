#include "ablate/graph/convolution.h"

#include <limits>

#include "ablate/base/error.h"

namespace ablate {
namespace {

struct Parts {
  Convolved gives;
  Shape images;
  Shape kernel;
  Shape output;
};

Parts parts_of(const Tensor& y) {
  const auto gives = static_cast<Convolved>(y->numbers[0]);
  const Shape& left = y->inputs[0].shape();
  const Shape& right = y->inputs[1].shape();
  if (gives == Convolved::kOutput) return {gives, left, right, y.shape()};
  if (gives == Convolved::kImageGradient) return {gives, y.shape(), right, left};
  return {gives, left, y.shape(), right};
}

Tensor convolution(Convolved gives, const Shape& shape, const Tensors& inputs, int64_t stride, int64_t padding) {
  return Tensor({Op::kConvolve, inputs[0].dtype(), shape, inputs, {static_cast<int64_t>(gives), stride, padding}});
}

// Window i is the entries 2i, 2i + 1 and 2i + 2 of the bordered axis. Of equal entries, the first gets the gradient.
Tensor pool_axis(const Tensor& x, int64_t axis) {
  const int64_t windows = divide_up(x.dim(axis), 2);
  const auto border = [&](int64_t length) {
    Shape shape = x.shape();
    shape[axis] = length;
    return constant(-std::numeric_limits<double>::infinity(), x.dtype(), shape);
  };
  Shape paired = x.shape();
  paired[axis] = windows + 1;
  paired.insert(paired.begin() + axis + 1, 2);
  const Tensor pairs = reshape(concat({border(1), x, border(2 * windows + 1 - x.dim(axis))}, axis), paired);
  const auto entry = [&](int64_t pair, int64_t member) {
    return slice(slice(pairs, axis, pair, pair + windows), axis + 1, member, member + 1);
  };
  Shape pooled = x.shape();
  pooled[axis] = windows;
  return reshape(maximum(entry(1, 0), maximum(entry(0, 1), entry(0, 0))), pooled);
}

}  // namespace

Tensor convolve(const Tensor& images, const Tensor& kernel, int64_t stride, int64_t padding) {
  const auto room = [&](int64_t axis) { return images.dim(1 + axis) + 2 * padding - kernel.dim(2 + axis); };
  if (images.rank() != 4 || kernel.rank() != 4 || images.dtype() != kernel.dtype() || images.dim(3) != kernel.dim(1) ||
      stride < 1 || padding < 0 || room(0) < 0 || room(1) < 0) {
    fail("convolve: {} does not take the kernel {} at stride {} with padding {}", images.describe(), kernel.describe(),
         stride, padding);
  }
  return convolution(Convolved::kOutput, {images.dim(0), room(0) / stride + 1, room(1) / stride + 1, kernel.dim(0)},
                     {images, kernel}, stride, padding);
}

Tensor max_pool(const Tensor& images) { return pool_axis(pool_axis(images, 2), 1); }

Tensors convolution_gradients(const Tensor& y, const Tensor& gradient) {
  const Parts parts = parts_of(y);
  if (parts.gives != Convolved::kOutput) fail("gradient: a convolution's gradient has none of its own");
  const int64_t stride = y->numbers[1];
  const int64_t padding = y->numbers[2];
  return {convolution(Convolved::kImageGradient, parts.images, {gradient, y->inputs[1]}, stride, padding),
          convolution(Convolved::kKernelGradient, parts.kernel, {y->inputs[0], gradient}, stride, padding)};
}

double convolution_flops(const Tensor& y) {
  const Parts parts = parts_of(y);
  const int64_t each_output = element_count(parts.kernel) / parts.kernel[0];
  return 2.0 * static_cast<double>(element_count(parts.output)) * static_cast<double>(each_output);
}

std::string convolution_attributes(const Tensor& y) {
  const Parts parts = parts_of(y);
  const int64_t stride = y->numbers[1];
  const int64_t padding = y->numbers[2];
  std::vector<std::string> edges;
  for (const int64_t axis : {0, 1}) {
    const int64_t size = parts.kernel[2 + axis];
    // What a stride leaves over at the far end of the padded image.
    const int64_t unread = parts.images[1 + axis] + 2 * padding - size - (parts.output[1 + axis] - 1) * stride;
    const int64_t mirrored = size - 1 - padding;
    edges.push_back(shape_text(parts.gives == Convolved::kOutput          ? Shape{padding, padding}
                               : parts.gives == Convolved::kImageGradient ? Shape{mirrored, mirrored + unread}
                                                                          : Shape{padding, padding - unread}));
  }
  const char* axes = parts.gives == Convolved::kOutput          ? "[b, 0, 1, f]x[o, i, 0, 1]->[b, 0, 1, f]"
                     : parts.gives == Convolved::kImageGradient ? "[b, 0, 1, f]x[i, o, 0, 1]->[b, 0, 1, f]"
                                                                : "[f, 0, 1, b]x[i, 0, 1, o]->[f, b, 0, 1]";
  const auto stride_in = [&](Convolved kind) { return strf("array<i64: {0}, {0}>", parts.gives == kind ? stride : 1); };
  return strf(
      "dimension_numbers = #stablehlo.conv<{}>, padding = dense<[{}]> : tensor<2x2xi64>, window_strides = {}, "
      "lhs_dilation = {}, rhs_dilation = {}, feature_group_count = 1 : i64, batch_group_count = 1 : i64",
      axes, join(edges), stride_in(Convolved::kOutput), stride_in(Convolved::kImageGradient),
      stride_in(Convolved::kKernelGradient));
}

}  // namespace ablate
