#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ablate {

// A counter-based random source: a draw depends only on the path of names and numbers that led to it, never on
// the draws before it. `Random(seed).at("order").at(epoch)` is the same on every machine and in every release.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(mix(seed)) {}

  Random at(uint64_t index) const { return Random(state_ ^ mix(~index)); }
  Random at(std::string_view name) const;

  uint64_t bits() const { return state_; }
  double uniform() const { return static_cast<double>(state_ >> 11U) * 0x1p-53; }  // in [0, 1)
  int64_t below(int64_t limit) const { return static_cast<int64_t>(state_ % static_cast<uint64_t>(limit)); }
  float normal() const;
  std::vector<int64_t> permutation(int64_t count) const;

 private:
  // SplitMix64's finalizer.
  static uint64_t mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
  }

  uint64_t state_;
};

}  // namespace ablate
