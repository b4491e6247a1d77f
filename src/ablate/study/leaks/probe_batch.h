#pragma once

#include "ablate/base/random.h"
#include "ablate/nn/tokens.h"
#include "ablate/runtime/host_array.h"

namespace ablate {

// The name of a probe's float32 [tokens, features] input.
constexpr const char* kProbeInput = "batch/x";

// Made-up sequences in rows. What a token holds follows from its sequence's name and its position, not from its place.
struct ProbeBatch {
  struct Sequence {
    int64_t name;
    int64_t start;
    int64_t length;
  };

  // Odd, so that it ends inside a chunk and starts inside one.
  static constexpr int64_t kShort = 7;
  static constexpr int64_t kLeastLength = 16;

  // One sequence fills the first row. In the second are a long one, the short one and some padding.
  static ProbeBatch mixed(int64_t length);
  // The same shape, with a long sequence that starts in the second column, and so is out of step with any chunk.
  static ProbeBatch shifted(int64_t length);
  // Two that each fill a row, as images do.
  static ProbeBatch full(int64_t length);
  // The short one, in a row of that length.
  static ProbeBatch alone(int64_t length);

  // The graph's inputs, and their values.
  Tokens tokens() const;
  HostArrays layout() const;
  // Draws of about that spread, in the padding too.
  HostArray features(int64_t count, const Random& random, double spread, bool positive) const;

  BatchShape shape;
  std::vector<Sequence> sequences;
};

}  // namespace ablate
