#pragma once

#include "ablate/graph/tensor.h"

namespace ablate {

// In a causal model, sequences that begin alike have the same states up to where they part. So the residual stream
// needs one row for all the copies of such a token, and only the step in which tokens meet needs whole sequences.
// While it is empty, each token has a row of its own.
struct SharedPrefixes {
  // From an entry for each of the batch's tokens to one for each row of the stream, and back.
  Tensor to_stream(const Tensor& x) const { return tokens && x ? take(x, tokens) : x; }
  Tensor to_tokens(const Tensor& x) const { return rows && x ? take(x, rows) : x; }

  Tensor tokens;  // for each row of the stream, one of its tokens
  Tensor rows;    // for each token, its row
};

}  // namespace ablate
