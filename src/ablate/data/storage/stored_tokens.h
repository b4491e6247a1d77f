#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "ablate/data/split.h"

namespace ablate {

// These work on any split, wherever its tokens are.

// Adds the entries of `count` tokens from `first` on to those of `to`.
void copy_tokens(const Split& from, int64_t first, int64_t count, Split& to);
// Each block has only entries for tokens, and all but the last have `size` of them.
void for_each_block(const Split& split, int64_t size, const std::function<void(const Split&)>& visit);
// For work that looks at the tokens directly.
Split in_memory(const Split& split);
// Of a stored split, the tokens with the highest id and type, each as an example of its row.
const Split& highest_tokens(const Split& split);

// Joins splits end to end. Once their tokens take more than `most_in_memory` bytes, they move to disk.
class SplitBuilder {
 public:
  explicit SplitBuilder(int64_t most_in_memory) : most_in_memory_(most_in_memory) {}

  void add(const Split& part);
  Split take();

 private:
  void note_highest(const Split& part);

  int64_t most_in_memory_;
  Split highest_ = {.offsets = {0, 1, 2}, .ids = {0, 0}, .types = {0, 0}, .rows = {0, 0}};
  Split split_;
  std::shared_ptr<StoredTokens> stored_;
};

}  // namespace ablate
