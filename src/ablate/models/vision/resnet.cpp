#include "ablate/models/vision/resnet.h"

#include "ablate/graph/convolution.h"
#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/models/head.h"
#include "ablate/models/parameters.h"
#include "ablate/models/vision/pixels.h"

namespace ablate {
namespace {

// PyTorch's defaults.
constexpr double kBatchNormEpsilon = 1e-5;
constexpr double kBatchNormMomentum = 0.1;

}  // namespace

// Training measures the step's real images, on all devices together. A frozen norm keeps to its running statistics.
Tensor ResNet::batch_norm(const Scope& at, const Tensor& x) const {
  const OpLabel named = at.label();
  const Units channels = Units::plain(x.dim(3));
  const Tensor running_mean = at.parameter(kRunningMean, {channels}, Init::kZeros);
  const Tensor running_variance = at.parameter(kRunningVariance, {channels}, Init::kOnes);
  Tensor centred = x - running_mean;
  Tensor variance = running_variance;
  if (at.options().dropout && !is_frozen(model(), input_name(running_mean))) {
    const Tensor real = at_least(slice(reshape(batch().segment_ids, {x.dim(0), 1, 1, -1}), 3, 0, 1), 0);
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

Tensor ResNet::convolve_and_norm(const Scope& at, const Tensor& x, int64_t outputs, int64_t size,
                                 int64_t stride) const {
  const OpLabel named = at.label();
  const Tensor kernel = at.parameter("convolution.weight", kernel_axes(outputs, x.dim(3), size), Init::kFanOut);
  return batch_norm(at / "normalization",
                    to_f32(convolve(convert(x, at.options().compute), at.for_product(kernel), stride, size / 2)));
}

// A bottleneck strides in its 3 × 3 convolution, as in ResNet v1.5.
Tensor ResNet::residual_block(const Scope& at, const Tensor& x, int64_t width, int64_t stride) const {
  const bool bottleneck = model().config.backbone == Backbone::kResNet50;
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

Tensor ResNet::logits() {
  const Scope root = before_layers();
  const ResNetConfig& config = model().config.resnet;
  const bool halves = config.stem == Stem::kImageNet;
  Tensor x = relu(convolve_and_norm(root / "embeddings", normalized_pixels(batch(), model().config.image),
                                    config.stem_width, halves ? 7 : 3, halves ? 2 : 1));
  if (halves) x = max_pool(x);
  x = root.hook("embeddings", x);
  for (const Layer& stage : model().layers) {
    for (int64_t block = 0; block < config.depths[stage.number]; ++block) {
      const auto run = [&] {
        return residual_block(inside(stage) / strf("blocks.{}", block), x, config.widths[stage.number],
                              stage.number > 0 && block == 0 ? 2 : 1);
      };
      x = options().recompute ? recompute(run) : run();
    }
    x = inside(stage).hook(x);
  }
  const Tensor pooled = sum(x, {1, 2}) / static_cast<double>(x.dim(1) * x.dim(2));
  const Scope each_image = after_layers().narrowed(batch().starts);
  return task_head(each_image, model(),
                   each_image.hook("pooled", pad(pooled, 0, 0, batch().shape.examples - pooled.dim(0))));
}

}  // namespace ablate
