#pragma once

#include "ablate/graph/tensor.h"
#include "ablate/kernels/forms.h"

namespace ablate {

// A row for each token and each expert that it chose, sorted by expert. The CPU's kernel takes groups of any size.
// Elsewhere each group is padded to whole blocks, which one batched product takes; there are enough blocks for any
// choices, so no token is dropped. Each device sorts its own tokens.
class ExpertGroups {
 public:
  // `choices` are i32 [tokens, active], each below `experts`.
  ExpertGroups(const Tensor& choices, int64_t experts, const Forms& forms);

  // From [tokens, features] to [rows, features].
  Tensor dispatch(const Tensor& x) const;
  // Each row times the transpose of its expert's matrix.
  Tensor product(const Tensor& rows, const Tensors& weights) const;
  // For each row, its expert's float32 vector.
  Tensor for_each_row(const Tensors& vectors) const;
  // The sum of each token's rows, times `weights`, [tokens, active]. It is float32.
  Tensor combine(const Tensor& rows, const Tensor& weights) const;
  // Each token's row for one of its choices.
  Tensor of_choice(const Tensor& rows, int64_t choice) const;

 private:
  Forms forms_;
  int64_t block_;
  // Rows and choices are counted on their own device.
  Tensor sizes_;
  Tensor row_of_choice_;  // [tokens, active]
  Tensor choice_of_row_;  // token × active + which; -1 for padding
  Tensor expert_of_block_;
};

}  // namespace ablate
