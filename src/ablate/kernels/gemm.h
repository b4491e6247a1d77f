#pragma once

#include "ablate/graph/shape.h"
#include "ablate/kernels/threads.h"

// Matrix products, in the instructions that the processor has.
namespace ablate {

// C = op(A)·op(B), on dense row-major matrices.
struct Gemm {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  DType dtype;  // of A and B: float32, or bf16 where has_bf16_products()
  const void* a;
  bool a_transposed;
  const void* b;
  bool b_transposed;
  float* c;
  bool adds = false;       // to what C holds
  int64_t batch = 1;       // of each matrix, end to end
  bool b_is_bf16 = false;  // whatever `dtype` is
};

void multiply(const Gemm& gemm, const Threads& threads);

// Whether this processor has instructions for them.
bool has_bf16_products();

}  // namespace ablate
