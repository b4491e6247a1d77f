#pragma once

#include <cstdint>
#include <functional>

#include "ablate/graph/tensor.h"

// How a batch's tokens are laid out for a block that was written for [batch, length, features].
namespace ablate {

class Scope;

// From the layout that is always right to the fastest. The leak check finds the fastest that gives the same results.
enum class BlockRows : uint8_t {
  kOwn,        // each sequence starts a row of its own, and zeros follow it
  kPacked,     // the batch's rows as they are, since the block keeps sequences apart by its mask or positions
  kEachToken,  // each token is a row, so the block can be given any of them
};

struct RowInputs {
  Tensor x;             // float32 [batch, length, features], or attention's [batch, heads, length, length]
  Tensor mask;          // bool [batch, length, length]. No token sees padding, and no row of it is empty.
  Tensor positions;     // i32 [batch, length]
  Tensor dropout_keys;  // u32 [batch, length]: the tokens' own, which the place is yet to be mixed into
  Tensor segment_ids;   // i32 [batch × length], -1 for padding; empty unless `mask` follows from them alone
};

// What `block` gives for `x`, in the layout of `x`, which is [tokens, features] or [rows, heads, length, length]. Only
// kEachToken takes a narrowed scope, and it takes no scores.
Tensor in_rows(const Scope& at, BlockRows rows, const Tensor& x, const std::function<Tensor(const RowInputs&)>& block);

}  // namespace ablate
