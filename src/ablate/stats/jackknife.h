#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace ablate {

// A metric of some of the examples, which are given by their indices in ascending order.
using SubsetScore = std::function<std::optional<double>(std::span<const int64_t> examples)>;

// Deals the examples into at most 100 groups, in a way that depends only on their number, and leaves out each group in
// turn. Returns a deviation for each, scaled so that their squares sum to the metric's variance over samples of
// examples; so two runs' deviations may be subtracted. With `consecutive`, neighbours stay together, as the windows
// of one text should. Empty when the metric is undefined, or there are fewer than two examples.
std::vector<double> jackknife(int64_t examples, bool consecutive, const SubsetScore& score);

}  // namespace ablate
