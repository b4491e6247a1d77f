#pragma once

#include <cstdint>

namespace ablate::simd {

// C = A·op(B) for an A of few rows. B is read where it lies and never packed, since reading it is all the cost.
struct StreamedProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;  // dense
  const void* b;
  bool b_is_bf16;
  bool b_transposed;
  int64_t b_step;  // between its rows as it is stored
  float* c;
  int64_t c_step;
};

void streamed_product(const StreamedProduct& product);

}  // namespace ablate::simd
