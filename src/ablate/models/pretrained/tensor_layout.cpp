#include "ablate/models/pretrained/tensor_layout.h"

#include <algorithm>

namespace ablate {
namespace {

HostArray plus(const HostArray& array, float offset) {
  if (offset == 0) return array;
  const HostArray floats = array.to_float32();
  HostArray sum(DType::kF32, array.shape());
  std::ranges::transform(floats.values<float>(), sum.mutable_values<float>().begin(),
                         [&](float value) { return value + offset; });
  return sum;
}

}  // namespace

Shape their_shape(const TensorName& place, Shape ours) {
  ours.front() *= place.parts;
  if (place.transposed) std::ranges::reverse(ours);
  if (place.batched) ours.insert(ours.begin(), 1);
  return ours;
}

std::vector<int64_t> their_outputs(const TensorName& place, const Units& outputs) {
  const int64_t run = place.by_head ? outputs.size : outputs.length();
  std::vector<int64_t> indices = axis_range(0, outputs.length());
  for (int64_t& index : indices) index = (index / run * place.parts + place.part) * run + index % run;
  return indices;
}

HostArray from_theirs(const TensorName& place, const Units& outputs, const HostArray& theirs) {
  const auto member = [&](int64_t index) {
    return theirs.slice(0, index, index + 1).reshape({theirs.shape().begin() + 1, theirs.shape().end()});
  };
  if (place.batched) return member(0);
  const HostArray whole = place.in_stack ? member(*place.in_stack) : theirs;
  const HostArray part = whole.select(place.transposed ? 1 : 0, their_outputs(place, outputs));
  return plus(place.transposed ? part.transpose() : part, place.offset);
}

HostArray to_theirs(const TensorName& place, const Units& outputs, const std::vector<HostArray>& parts) {
  std::vector<int64_t> order(place.parts * outputs.length());
  TensorName each = place;
  int64_t next = 0;
  for (each.part = 0; each.part < place.parts; ++each.part) {
    for (const int64_t index : their_outputs(each, outputs)) order[index] = next++;
  }
  const HostArray whole = plus(HostArray::concat(parts, 0).select(0, order), -place.offset);
  return (place.transposed ? whole.transpose() : whole).reshape(their_shape(place, parts.front().shape()));
}

}  // namespace ablate
