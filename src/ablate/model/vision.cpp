#include "ablate/model/vision.h"

#include "ablate/graph/convolution.h"
#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"

namespace ablate {
namespace {

// PyTorch's defaults.
constexpr double kBatchNormEpsilon = 1e-5;
constexpr double kBatchNormMomentum = 0.1;

// Pixels travel as bytes, and become numbers on the device.
Tensor normalized_pixels(const Scope& at) {
  const ImageConfig& image = at.config().image;
  const auto each_channel = [&](const std::vector<double>& given) {
    std::vector<float> values(given.begin(), given.end());
    values.resize(image.channels, values.front());
    return literal(values);
  };
  return (convert(at.batch().pixels, DType::kF32) / 255 - each_channel(image.mean)) / each_channel(image.deviation);
}

std::vector<Units> kernel_axes(int64_t outputs, int64_t inputs, int64_t size) {
  return {Units::plain(outputs), Units::plain(inputs), Units::plain(size), Units::plain(size)};
}

// Training measures the step's real images, on all devices together. A frozen norm keeps to its running statistics.
Tensor batch_norm(const Scope& at, const Tensor& x) {
  const OpLabel named = at.label();
  const Units channels = Units::plain(x.dim(3));
  const Tensor running_mean = at.parameter(kRunningMean, {channels}, Init::kZeros);
  const Tensor running_variance = at.parameter(kRunningVariance, {channels}, Init::kOnes);
  Tensor centred = x - running_mean;
  Tensor variance = running_variance;
  if (at.options().dropout && !is_frozen(at.model(), input_name(running_mean))) {
    const Tensor real = at_least(slice(reshape(at.batch().segment_ids, {x.dim(0), 1, 1, -1}), 3, 0, 1), 0);
    const Tensor count = sum(convert(real, DType::kF32)) * static_cast<double>(x.dim(1) * x.dim(2));
    const Tensor mean = sum(select(real, x, 0), {0, 1, 2}) / count;
    // Left alone, padding could grow from layer to layer until it overflowed.
    centred = select(real, x - mean, 0);
    const Tensor squares = sum(centred * centred, {0, 1, 2});
    variance = squares / count;
    at.track(running_mean, running_mean + (mean - running_mean) * kBatchNormMomentum);
    at.track(running_variance,
             running_variance + (squares / maximum(count - 1, 1) - running_variance) * kBatchNormMomentum);
  }
  return centred * (rsqrt(variance + kBatchNormEpsilon) * at.parameter("weight", {channels}, Init::kOnes)) +
         at.parameter("bias", {channels}, Init::kZeros);
}

Tensor convolve_and_norm(const Scope& at, const Tensor& x, int64_t outputs, int64_t size, int64_t stride) {
  const OpLabel named = at.label();
  const Tensor kernel = at.parameter("convolution.weight", kernel_axes(outputs, x.dim(3), size), Init::kFanOut);
  return batch_norm(at / "normalization",
                    to_f32(convolve(convert(x, at.options().compute), at.for_product(kernel), stride, size / 2)));
}

// A bottleneck strides in its 3 × 3 convolution, as in ResNet v1.5.
Tensor residual_block(const Scope& at, const Tensor& x, int64_t width, int64_t stride) {
  const bool bottleneck = at.config().backbone == Backbone::kResNet50;
  const int64_t inner = bottleneck ? width / 4 : width;
  int64_t steps = 0;
  const auto step = [&](const Tensor& from, int64_t outputs, int64_t size, int64_t by) {
    return convolve_and_norm(at / strf("steps.{}", steps++), from, outputs, size, by);
  };
  Tensor y = bottleneck ? relu(step(x, inner, 1, 1)) : x;
  y = relu(step(y, inner, 3, stride));
  y = step(y, width, bottleneck ? 1 : 3, 1);
  if (!at.config().residual) return relu(y);
  return relu(y + (stride == 1 && x.dim(3) == width ? x : convolve_and_norm(at / "shortcut", x, width, 1, stride)));
}

}  // namespace

Tensor embed_patches(const Scope& at) {
  const ModelConfig& config = at.config();
  const int64_t rows = at.batch().shape.rows;
  const int64_t patch = config.image.patch;
  const int64_t side = config.image.size / patch;
  const Tensor grid = reshape(normalized_pixels(at), {rows, side, patch, side, patch, -1});
  const Tensor patches = reshape(transpose(grid, {0, 1, 3, 5, 2, 4}), {rows * side * side, -1});
  const Tensor weight =
      at.parameter("token.weight", kernel_axes(config.width, config.image.channels, patch), Init::kNormal);
  Tensor x = matmul(convert(patches, at.options().compute), reshape(at.for_product(weight), {config.width, -1}),
                    Transposed::kRight, DType::kF32);
  if (config.bias) x = x + at.parameter("token.bias", {Units::plain(config.width)}, Init::kZeros);
  if (!config.image.class_token) return x;
  const Tensor first = at.parameter("class.weight", {Units::plain(1), Units::plain(config.width)}, Init::kNormal);
  return reshape(concat({broadcast_to(first, {rows, 1, config.width}), reshape(x, {rows, -1, config.width})}, 1),
                 {-1, config.width});
}

Tensor resnet_features(const Scope& root) {
  const ResNetConfig& config = root.config().resnet;
  const bool halves = config.stem == Stem::kImageNet;
  Tensor x = relu(convolve_and_norm(root / "embeddings", normalized_pixels(root), config.stem_width, halves ? 7 : 3,
                                    halves ? 2 : 1));
  if (halves) x = max_pool(x);
  for (const Layer& stage : root.model().layers) {
    for (int64_t block = 0; block < config.depths[stage.number]; ++block) {
      const auto run = [&] {
        return residual_block(root.layer(stage.number) / strf("blocks.{}", block), x, config.widths[stage.number],
                              stage.number > 0 && block == 0 ? 2 : 1);
      };
      x = root.options().recompute ? recompute(run) : run();
    }
  }
  const Tensor pooled = sum(x, {1, 2}) / static_cast<double>(x.dim(1) * x.dim(2));
  return pad(pooled, 0, 0, root.batch().shape.examples - pooled.dim(0));
}

}  // namespace ablate
