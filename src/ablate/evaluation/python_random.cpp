#include "ablate/evaluation/python_random.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace ablate {
namespace {

// The Mersenne Twister's init_by_array for a key of one word, which the standard library lacks.
struct TwisterKey {
  using result_type = uint32_t;  // NOLINT(*-identifier-naming)

  template <class Iterator>
  void generate(Iterator first, Iterator /*end*/) const {
    std::array<uint32_t, std::mt19937::state_size> state = {19650218};
    const auto folded = [&](uint32_t i) { return state[i - 1] ^ (state[i - 1] >> 30U); };
    for (uint32_t i = 1; i < state.size(); ++i) state[i] = 1812433253U * folded(i) + i;
    uint32_t at = 1;
    for (size_t turn = 0; turn < 2 * state.size() - 1; ++turn) {
      state[at] = turn < state.size() ? (state[at] ^ (folded(at) * 1664525U)) + key
                                      : (state[at] ^ (folded(at) * 1566083941U)) - at;
      if (++at < state.size()) continue;
      state.front() = state.back();
      at = 1;
    }
    state.front() = 0x80000000U;
    std::ranges::copy(state, first);
  }

  uint32_t key;
};

std::mt19937 twister_of(uint32_t seed) {
  TwisterKey key{seed};
  return std::mt19937(key);
}

}  // namespace

PythonRandom::PythonRandom(uint32_t seed) : engine_(twister_of(seed)) {}

int64_t PythonRandom::below(int64_t limit) {
  const auto unused_bits = static_cast<uint32_t>(std::countl_zero(static_cast<uint32_t>(limit)));
  while (true) {
    if (const int64_t drawn = static_cast<uint32_t>(engine_()) >> unused_bits; drawn < limit) return drawn;
  }
}

std::vector<int64_t> PythonRandom::sample(int64_t population, int64_t count) {
  // Python draws without replacement from a population up to this size, and from a larger one until the draw is new.
  int64_t table = count > 5 ? 4 : 0;
  while (table > 0 && table < 3 * count) table *= 4;
  std::vector<int64_t> left(population <= 21 + table ? population : 0);
  std::iota(left.begin(), left.end(), 0);

  std::vector<int64_t> chosen;
  while (std::ssize(chosen) < count) {
    if (left.empty()) {
      if (const int64_t drawn = below(population); std::ranges::count(chosen, drawn) == 0) chosen.push_back(drawn);
    } else {
      std::swap(left[below(std::ssize(left))], left.back());
      chosen.push_back(left.back());
      left.pop_back();
    }
  }
  return chosen;
}

}  // namespace ablate
