#include "ablate/base/random.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace ablate {

Random Random::at(std::string_view name) const {
  Random result = at(name.size());
  for (const char c : name) result = result.at(static_cast<unsigned char>(c));
  return result;
}

// Box-Muller, on the two halves of the state.
float Random::normal() const {
  const double radius = (static_cast<double>(state_ >> 32U) + 1) * 0x1p-32;
  const double angle = static_cast<double>(state_ & 0xffffffffU) * 0x1p-32;
  return static_cast<float>(std::sqrt(-2 * std::log(radius)) * std::cos(2 * std::numbers::pi * angle));
}

std::vector<int64_t> Random::permutation(int64_t count) const {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[at(i).below(i + 1)]);
  return order;
}

}  // namespace ablate
