#pragma once

#include <functional>
#include <map>

#include "ablate/nn/tokens.h"

// What a decoder keeps between passes, each of which adds some tokens to every row. A row is one sequence, padded on
// the left, so all rows are filled up to the same place.
namespace ablate {

class Mixer;
class Scope;

// The input that says how many places of each row earlier passes have filled: an i32.
constexpr const char* kCacheFilled = "batch/filled";
// Begins the name of each state's input.
constexpr const char* kCachePrefix = "cache/";

struct Cache {
  // `added` are this pass's tokens, and `places` is the length of a row.
  Cache(const Tokens& added, int64_t places);

  int64_t length() const { return tokens.shape.row_length; }

  // Its first axis is the rows, so copying a row of each state forks a sequence. It starts as zeros.
  struct State {
    Tensor before;  // an input
    Tensor after;
  };

  Tensor filled;
  Tokens tokens;  // of every place, with this pass's; later places are padding. It has no `starts` or `lengths`
  std::map<std::string, State> states;
};

// What all passes so far gave under this name. `axis` of `added` has this pass's places, and of the result, the
// cache's.
Tensor append_to_cache(const Scope& at, const std::string& name, const Tensor& added, int64_t axis);

// `function(at, x)` for [tokens, features]. In a cached pass it is given the whole prefix again.
Tensor with_prefix(const Scope& at, const Tensor& x,
                   const std::function<Tensor(const Scope&, const Tensor&)>& function);

// `mixer.mix`. In a cached pass, a mixer that keeps no state is given the whole prefix again.
Tensor mix_with_prefix(const Mixer& mixer, const Scope& at, const Tensor& x);

}  // namespace ablate
