#pragma once

#include <optional>

#include "ablate/graph/ops.h"

// Images are [batch, height, width, channels], and kernels [outputs, inputs, height, width] as in PyTorch.
namespace ablate {

// A cross-correlation, with `padding` zeros on every side.
Tensor convolve(const Tensor& images, const Tensor& kernel, int64_t stride, int64_t padding);

// The largest value of each 3 × 3 window, at a stride of 2 and with a border of 1 that never wins.
Tensor max_pool(const Tensor& images);

// Each of the three is computed from the other two: the output from the images and the kernel, and either gradient
// from that of the output and the other input.
enum class Convolved : uint8_t { kOutput, kImageGradient, kKernelGradient };

struct ConvolutionAttributes {
  Convolved gives;
  int64_t stride;
  int64_t padding;
};

// Empty for any other op.
std::optional<ConvolutionAttributes> convolution_attributes(const Tensor& x);

}  // namespace ablate
