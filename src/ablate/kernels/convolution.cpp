#include "ablate/kernels/convolution.h"

#include <algorithm>

#include "ablate/kernels/gemm.h"
#include "ablate/kernels/simd/rows.h"

namespace ablate {
namespace {

// An op's two inputs and its result, by what they are to the forward convolution.
template <class Array>
struct ConvolutionRoles {
  ConvolutionRoles(Convolved gives, const Array& left, const Array& right, const Array& result)
      : images(gives == Convolved::kImageGradient ? result : left),
        filters(gives == Convolved::kKernelGradient ? result : right),
        outputs(gives == Convolved::kOutput          ? result
                : gives == Convolved::kImageGradient ? left
                                                     : right) {}

  Array images;
  Array filters;  // [outputs, height, width, inputs], so that a filter is laid out as a patch is
  Array outputs;
};

// A few images' patches, one for each output pixel.
struct Patches {
  // Calls `visit` with each pixel of each patch, and the image's pixel there or null in the padding.
  template <class Visit>
  void for_each_pixel(int64_t image, int64_t patch_row, const Visit& visit) const {
    const auto& [images, filters, outputs] = roles;
    const int64_t channels = images.dim(3);
    float* entry = data + (image * outputs.dim(1) + patch_row) * outputs.dim(2) * (filters.size() / filters.dim(0));
    float* pixels = images.as() + (first + image) * (images.size() / images.dim(0));
    for (int64_t left = -padding; left < outputs.dim(2) * stride - padding; left += stride) {
      const int64_t top = patch_row * stride - padding;
      for (int64_t y = top; y < top + filters.dim(1); ++y) {
        for (int64_t x = left; x < left + filters.dim(2); ++x, entry += channels) {
          const bool inside = y >= 0 && y < images.dim(1) && x >= 0 && x < images.dim(2);
          visit(entry, inside ? pixels + (y * images.dim(2) + x) * channels : nullptr);
        }
      }
    }
  }

  void gather(const Threads& threads) const {
    const int64_t channels = roles.images.dim(3);
    const int64_t rows = roles.outputs.dim(1);
    threads.for_each(count * rows, [&](int64_t task) {
      for_each_pixel(task / rows, task % rows, [&](float* entry, const float* pixel) {
        pixel != nullptr ? std::copy_n(pixel, channels, entry) : std::fill_n(entry, channels, 0);
      });
    });
  }

  // Patches overlap, so an image is one task.
  void scatter_add(const Threads& threads) const {
    const int64_t channels = roles.images.dim(3);
    const int64_t size = roles.images.size() / roles.images.dim(0);
    threads.for_each(count, [&](int64_t image) {
      std::fill_n(roles.images.as() + (first + image) * size, size, 0);
      for (int64_t row = 0; row < roles.outputs.dim(1); ++row) {
        for_each_pixel(image, row, [&](const float* entry, float* pixel) {
          if (pixel != nullptr) simd::add_rows(entry, 1, channels, pixel);
        });
      }
    });
  }

  const ConvolutionRoles<Buffer>& roles;
  int64_t stride;
  int64_t padding;
  int64_t first;  // image
  int64_t count;
  float* data;
};

}  // namespace

Tensor cpu_convolution(const Tensor& op, const ConvolutionAttributes& attributes) {
  constexpr int64_t kCachedNumbers = 4'000'000;
  if (op.dtype() != DType::kF32 && op.dtype() != DType::kBF16) return op;
  const Convolved gives = attributes.gives;
  const Tensor left = convert(op->inputs[0], DType::kF32);
  Tensor right = convert(op->inputs[1], DType::kF32);
  Tensor result = constant(0, DType::kF32, op.shape());
  Tensor& filters = gives == Convolved::kKernelGradient ? result : right;
  filters = transpose(filters, {0, 2, 3, 1});

  const ConvolutionRoles roles(gives, left, right, result);
  const int64_t each_image =
      roles.outputs.dim(1) * roles.outputs.dim(2) * element_count(filters.shape()) / filters.dim(0);
  const int64_t images = std::clamp<int64_t>(kCachedNumbers / each_image, 1, roles.images.dim(0));
  const std::vector<int64_t> settings = {static_cast<int64_t>(gives), attributes.stride, attributes.padding};
  const Tensor y =
      kernel_call("convolution", {left, right}, {result, constant(0, DType::kF32, {images, each_image})}, settings)[0];
  return convert(gives == Convolved::kKernelGradient ? transpose(y, {0, 3, 1, 2}) : y, op.dtype());
}

void run_convolution(const KernelCall& call) {
  const auto gives = static_cast<Convolved>(call.settings[0]);
  const ConvolutionRoles roles(gives, call.inputs[0], call.inputs[1], call.results[0]);
  const Buffer& scratch = call.results[1];
  const int64_t filters = roles.filters.dim(0);
  const int64_t depth = roles.filters.size() / filters;
  const int64_t pixels = roles.outputs.dim(1) * roles.outputs.dim(2);
  for (int64_t first = 0; first < roles.images.dim(0); first += scratch.dim(0)) {
    const Patches patches = {
        roles,       call.settings[1], call.settings[2], first, std::min(scratch.dim(0), roles.images.dim(0) - first),
        scratch.as()};
    const int64_t rows = patches.count * pixels;
    float* outputs = roles.outputs.as() + first * pixels * filters;
    if (gives == Convolved::kImageGradient) {
      multiply({rows, depth, filters, DType::kF32, outputs, false, roles.filters.data, false, patches.data},
               call.threads);
      patches.scatter_add(call.threads);
      continue;
    }
    patches.gather(call.threads);
    multiply(gives == Convolved::kOutput
                 ? Gemm{rows, filters, depth, DType::kF32, patches.data, false, roles.filters.data, true, outputs}
                 : Gemm{filters, depth, rows, DType::kF32, outputs, true, patches.data, false, roles.filters.as(),
                        first > 0},
             call.threads);
  }
}

}  // namespace ablate
