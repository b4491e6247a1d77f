#pragma once

#include <cstdint>

// Loops over rows of float32, in the widest vectors that the processor has.
namespace ablate::simd {

// These take `rows` × `width` numbers. A step is the distance between rows.
void copy_rows(const float* from, int64_t from_step, int64_t rows, int64_t width, float* to, int64_t to_step);
void transpose(const float* from, int64_t from_step, int64_t rows, int64_t width, float* to, int64_t to_step);

// Adds each of the rows to `sums`.
void add_rows(const float* x, int64_t rows, int64_t width, float* sums);
double sum_of_squares(const float* x, int64_t count);
void to_bf16(const float* x, int64_t count, uint16_t* narrow);

// The first of equal maxima, and the last index for a row of NaN.
int32_t argmax(const float* x, int64_t count);

// As in OutputLayer and LossOptions.
struct LossTerms {
  float softcap = 0;
  float label_smoothing = 0;
  float z_loss = 0;
};

// Gives the loss, and overwrites the logits with its gradient times `scale`. Both are 0 for a negative label.
float cross_entropy(float* logits, int64_t count, int32_t label, float scale, const LossTerms& terms);

struct NormRows {
  const float* x;
  const float* weight;
  int64_t rows;
  int64_t width;
  float epsilon;
  bool centre;
};

void norm(const NormRows& in, const float* bias, float* y);
// Adds the weight's gradient to `parameter_grads`, and the bias's after it.
void norm_gradient(const NormRows& in, const float* y_grads, float* x_grads, float* parameter_grads);

}  // namespace ablate::simd
