#pragma once

#include <cstdint>

#include "ablate/data/split.h"
#include "ablate/data/tokenizer/tokenizer.h"

namespace ablate {

// Labels each token with the next one of its example.
void label_next_tokens(Split& split);

// Cuts a long text into consecutive examples, so that each token but the first is a target exactly once.
Split causal_windows(Split text, int64_t max_length);

// The special tokens that a tokenizer puts around a text.
struct Frame {
  Frame() = default;
  explicit Frame(const Tokenizer& tokenizer);

  int64_t size() const { return std::ssize(before) + std::ssize(after); }

  std::vector<int32_t> before;
  std::vector<int32_t> after;
};

// What surrounds the whole of a long text, as in Transformers. Nothing for a masked model, which has a frame on each
// window, nor for a tokenizer without hints, whose model learned from a long text without one.
Frame frame_of_long_text(const Tokenizer& tokenizer, const TaskFormat& task);

// Cuts a long text into consecutive examples, each in the frame.
Split masked_windows(std::span<const int32_t> ids, std::span<const TokenRole> roles, int64_t max_length,
                     const Frame& frame);

}  // namespace ablate
