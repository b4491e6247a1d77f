#pragma once

#include <string>

namespace ablate {

struct Comparison;

// What a design can settle, which is known before its noise is. `planned` has every run pending.
struct DesignPower {
  // The true difference that has an 80% chance of a verdict, in SDs of the seeds' differences; 0 if there is none.
  double detectable = 0;
  bool too_weak = false;
  std::string advice;  // sentences; empty if nothing is compared
};

DesignPower power_of_design(const Comparison& planned);

}  // namespace ablate
