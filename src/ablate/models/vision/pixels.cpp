#include "ablate/models/vision/pixels.h"

namespace ablate {

Tensor normalized_pixels(const Batch& batch, const ImageConfig& image) {
  const auto each_channel = [&](const std::vector<double>& given) {
    std::vector<float> values(given.begin(), given.end());
    values.resize(image.channels, values.front());
    return literal(values);
  };
  return (convert(batch.pixels, DType::kF32) / 255 - each_channel(image.mean)) / each_channel(image.deviation);
}

std::vector<Units> kernel_axes(int64_t outputs, int64_t inputs, int64_t size) {
  return {Units::plain(outputs), Units::plain(inputs), Units::plain(size), Units::plain(size)};
}

Tensor embed_patches(const Scope& at, const Batch& batch, const ImageConfig& image) {
  const int64_t width = at.width();
  const int64_t rows = batch.shape.rows;
  const int64_t patch = image.patch;
  const int64_t side = image.size / patch;
  const Tensor grid = reshape(normalized_pixels(batch, image), {rows, side, patch, side, patch, -1});
  const Tensor patches = reshape(transpose(grid, {0, 1, 3, 5, 2, 4}), {rows * side * side, -1});
  const Tensor weight = at.parameter("token.weight", kernel_axes(width, image.channels, patch), Init::kNormal);
  Tensor x = matmul(convert(patches, at.options().compute), reshape(at.for_product(weight), {width, -1}),
                    Transposed::kRight, DType::kF32);
  if (at.config().bias) x = x + at.parameter("token.bias", {Units::plain(width)}, Init::kZeros);
  if (!image.class_token) return x;
  const Tensor first = at.parameter("class.weight", {Units::plain(1), Units::plain(width)}, Init::kNormal);
  return reshape(concat({broadcast_to(first, {rows, 1, width}), reshape(x, {rows, -1, width})}, 1), {-1, width});
}

}  // namespace ablate
