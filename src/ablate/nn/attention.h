#pragma once

#include "ablate/nn/scope.h"

namespace ablate {

// Each is [tokens, heads, size]. Keys and values have the layer's key-value heads.
struct HeadInputs {
  Tensor queries;
  Tensor keys;
  Tensor values;
};

// From [tokens, heads × size].
Tensor split_heads(const Scope& at, const Tensor& x);

// From [tokens, key-value heads, size] to [tokens, heads, size]: each head gets its group's.
Tensor for_each_head(const Tensor& shared, const Layer& layer);

// Queries from `x`, and keys and values from `source`, which in self-attention is the same tensor.
HeadInputs project_heads(const Scope& at, const Tensor& x, const Tensor& source);

// The outputs of the layer's heads side by side, [tokens, heads × size], with its positions, window and dropout.
// A token sees only its own sequence. Without queries and keys, it gets the mean of the values that it sees.
Tensor attend(const Scope& at, const HeadInputs& inputs);

// The same for keys and values of other tokens, in as many rows. A query sees all of those that have its segment id.
Tensor cross_attend(const Scope& at, const HeadInputs& inputs, const Tokens& source);

// [rows, 1, queries, keys]. Padding sees the row's other padding, so no row of it is empty.
Tensor attention_mask(const Scope& at);

// A mixer whose second half is attention's output projection.
class MixerWithHeads : public Mixer {
 public:
  Mixes mixes() const override { return Mixes::kHeads; }
  bool attends() const override { return true; }
  Tensor project(const Scope& at, const Tensor& heads) const override;
};

}  // namespace ablate
