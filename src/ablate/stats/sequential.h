#pragma once

#include <cstdint>
#include <span>

// Pocock's group-sequential test: a two-sided t test at the same nominal level at every look.
namespace ablate {

// The chance that the test passes at some look when the true mean is 0. It is exact for Student's t, whose looks agree
// less than the normal's do. `looks` are counts of values, ascending from at least 2.
double chance_of_crossing(std::span<const int64_t> looks, double nominal_level);

// A look after every value, from the `least` to the `most`.
struct SequentialTest {
  int64_t least = 0;
  int64_t most = 0;

  // For each look, so that all of them together err with a chance of `alpha`.
  double nominal_level(double alpha) const;
  // The inverse: the repeated p-value, which holds wherever one has stopped, and why.
  double repeated_p(double nominal_p) const;
};

}  // namespace ablate
