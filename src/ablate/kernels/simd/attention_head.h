#pragma once

#include <cstdint>

namespace ablate::simd {

// One head of one example. Every array of vectors has `length` rows of `size`, which lie `step` apart.
struct AttentionHead {
  const float* queries;
  const float* keys;
  const float* values;
  int64_t step;
  int64_t length;
  int64_t size;
  bool causal;
  int64_t window;
  float slope;
  float softcap;  // 0 is none
  // A weight is dropped when the hash of its query's key, the head's number and its key's position is below this.
  uint32_t drop_below;
  float kept_scale;
  uint32_t number;
  const uint32_t* dropout_keys;
  const uint32_t* positions;
};

// `log_sums` gets the log-sum-exp of each query's scores.
void attend(const AttentionHead& head, float* outputs, float* log_sums);

struct AttentionGradients {
  const float* outputs;
  const float* log_sums;
  const float* output_grads;
  float* query_grads;
  float* key_grads;
  float* value_grads;
};

void attend_backward(const AttentionHead& head, const AttentionGradients& arrays);

}  // namespace ablate::simd
