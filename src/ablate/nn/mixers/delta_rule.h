#pragma once

#include "ablate/graph/tensor.h"

// The gated delta rule (Yang, Kautz and Hatamizadeh 2025). A head's state S is a matrix from keys to values. Each token
// shrinks it by its decay, adds k · β(v - Sᵀk)ᵀ, and then reads Sᵀq.
namespace ablate {

// All but the segment ids are float32.
struct DeltaRuleInputs {
  Tensor queries;      // [rows, length, heads, key size]
  Tensor keys;         // the same, with norms of at most 1
  Tensor values;       // [rows, length, heads, value size]
  Tensor beta;         // [rows, length, heads, 1], from 0 to 1
  Tensor log_decay;    // the same, at most 0
  Tensor segment_ids;  // [rows, length, 1, 1]; the state is cleared wherever it changes
  Tensor state;        // [rows, heads, key size, value size], from which the segment 0 goes on
};

struct DeltaRuleResult {
  Tensor outputs;  // as the values
  Tensor state;    // of rows that are all of the segment 0: after their last token
};

// In chunks of tokens. Within a chunk it is matrix products, and only the state passes from one to the next, so time
// and memory are linear in the length.
DeltaRuleResult gated_delta_rule(const DeltaRuleInputs& inputs);

}  // namespace ablate
