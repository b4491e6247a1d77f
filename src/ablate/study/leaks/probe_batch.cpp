#include "ablate/study/leaks/probe_batch.h"

#include <cmath>

#include "ablate/graph/ops.h"

namespace ablate {

ProbeBatch ProbeBatch::mixed(int64_t length) {
  const int64_t before = length - kShort - 2;
  return {{2, length, 3}, {{0, 0, length}, {1, length, before}, {2, length + before, kShort}}};
}

ProbeBatch ProbeBatch::shifted(int64_t length) {
  return {{2, length, 3}, {{0, 0, length}, {1, length, 1}, {2, length + 1, length - 1}}};
}

ProbeBatch ProbeBatch::full(int64_t length) { return {{2, length, 2}, {{0, 0, length}, {1, length, length}}}; }

ProbeBatch ProbeBatch::alone(int64_t length) { return {{1, length, 1}, {{2, 0, kShort}}}; }

Tokens ProbeBatch::tokens() const {
  return {shape,
          input("batch/positions", DType::kI32, {shape.tokens()}),
          input("batch/segment_ids", DType::kI32, {shape.tokens()}),
          input("batch/dropout_keys", DType::kU32, {shape.tokens()}),
          input("batch/starts", DType::kI32, {shape.examples}),
          input("batch/lengths", DType::kI32, {shape.examples})};
}

HostArrays ProbeBatch::layout() const {
  std::vector<int32_t> positions(shape.tokens());
  std::vector<int32_t> segment_ids(shape.tokens(), -1);
  std::vector<uint32_t> keys(shape.tokens());
  std::vector<int32_t> starts;
  std::vector<int32_t> lengths;
  for (const auto& [name, start, length] : sequences) {
    for (int32_t position = 0; position < length; ++position) {
      positions[start + position] = position;
      segment_ids[start + position] = static_cast<int32_t>(starts.size());
      keys[start + position] = static_cast<uint32_t>(Random(name).at(position).bits());
    }
    starts.push_back(static_cast<int32_t>(start));
    lengths.push_back(static_cast<int32_t>(length));
  }
  return {{"batch/positions", HostArray::vector(positions)},
          {"batch/segment_ids", HostArray::vector(segment_ids)},
          {"batch/dropout_keys", HostArray::vector(keys)},
          {"batch/starts", HostArray::vector(starts)},
          {"batch/lengths", HostArray::vector(lengths)}};
}

HostArray ProbeBatch::features(int64_t count, const Random& random, double spread, bool positive) const {
  std::vector<Random> by_token;
  by_token.reserve(shape.tokens());
  for (int64_t token = 0; token < shape.tokens(); ++token) by_token.push_back(random.at("padding").at(token));
  for (const auto& [name, start, length] : sequences) {
    for (int64_t position = 0; position < length; ++position) by_token[start + position] = random.at(name).at(position);
  }
  HostArray array(DType::kF32, {shape.tokens(), count});
  float* next = array.mutable_values<float>().data();
  for (const Random& token : by_token) {
    for (int64_t feature = 0; feature < count; ++feature) {
      const auto value = static_cast<float>(spread * token.at(feature).normal());
      *next++ = positive ? std::abs(value) : value;
    }
  }
  return array;
}

}  // namespace ablate
