#include <algorithm>

#include "ablate/base/random.h"
#include "ablate/graph/functions.h"
#include "ablate/traced/build.h"

namespace ablate {
namespace {

// [batch, length] along two axes of a site. Without an axis for the batch, or for the length, its first entry.
Tensor along_site(const Tensor& by_token, const Shape& shape, int64_t batch_axis, int64_t length_axis) {
  Shape sizes(shape.size(), 1);
  Tensor part = by_token;
  for (const auto& [own, axis] : {std::pair<int64_t, int64_t>{0, batch_axis}, {1, length_axis}}) {
    if (axis < 0) {
      part = slice(part, own, 0, 1);
    } else {
      sizes[axis] = shape[axis];
    }
  }
  return reshape(length_axis < batch_axis ? transpose(part, {1, 0}) : part, sizes);
}

}  // namespace

Tensor paired_bits(const DrawSite& site, const DrawKeys& keys) {
  const auto first = [&](DrawSite::Axis kind) {
    const auto found = std::ranges::find(site.axes, kind);
    return found == site.axes.end() ? -1 : found - site.axes.begin();
  };
  const int64_t batch_axis = first(DrawSite::Axis::kBatch);
  const int64_t length_axis = batch_axis < 0 ? -1 : first(DrawSite::Axis::kLength);
  if (batch_axis < 0 && !keys.step) fail("the draw '{}' is for a whole batch, and needs the step's key", site.name);

  Tensor bits = batch_axis < 0 ? keys.step : along_site(keys.tokens, site.shape, batch_axis, length_axis);
  bits = hash_pair(bits, static_cast<double>(Random(0).at(site.name).bits() >> 32U));
  for (int64_t axis = 0; axis < std::ssize(site.shape); ++axis) {
    if (axis == batch_axis || axis == length_axis) continue;
    Shape sizes(site.shape.size(), 1);
    sizes[axis] = site.shape[axis];
    const bool by_position = batch_axis >= 0 && site.axes[axis] == DrawSite::Axis::kLength;
    bits = hash_pair(
        bits, by_position ? along_site(keys.positions, site.shape, batch_axis, axis) : iota(DType::kU32, sizes, axis));
  }
  return broadcast_to(bits, site.shape);
}

}  // namespace ablate
