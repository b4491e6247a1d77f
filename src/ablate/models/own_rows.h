#pragma once

#include "ablate/data/split.h"
#include "ablate/models/python_blocks.h"

namespace ablate {

// Whether it is given a row for each token. After pooling, that is one for each example.
inline bool takes_each_token_alone(const BlockUse& use) { return use.block->is_tokenwise || use.narrowed; }

// FILE.py:Class of each block that would let packed examples meet.
std::vector<std::string> blocks_with_own_rows(const Architecture& model);

// The tokens of a batch of that split: `most_tokens`, or fewer where short examples in long rows of their own would
// take several times that.
int64_t tokens_for_own_rows(const Architecture& model, const Split& split, int64_t most_tokens);

}  // namespace ablate
