#pragma once

#include <cstdint>

#include "ablate/data/split.h"
#include "ablate/data/tokenizer/tokenizer.h"

namespace ablate {

// Labels each token with the next one of its example.
void label_next_tokens(Split& split);

// Cuts a long text into consecutive examples, so that each token but the first is a target exactly once.
Split causal_windows(const Split& text, int64_t max_length);

// Cuts a long text into consecutive examples, each with the tokenizer's special tokens around it.
Split masked_windows(const Split& text, int64_t max_length, const Tokenizer& tokenizer);

}  // namespace ablate
