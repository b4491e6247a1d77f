#pragma once

#include <cstdint>
#include <optional>

namespace ablate {

// A paired comparison that is yet to be run, with its true effect taken as known.
struct PlannedTest {
  double delta = 0;
  double sd = 1;  // of one pair's difference
  double alpha = 0.05;
  std::optional<double> margin;  // of an equivalence test, which may then give the verdict too
};

// The chance that the t test or the equivalence test passes. Needs two pairs.
double chance_of_verdict(const PlannedTest& test, int64_t pairs);

// The fewest pairs, from `least` to `most`, that give this chance; nothing when `most` do not.
std::optional<int64_t> pairs_needed(const PlannedTest& test, double chance, int64_t least, int64_t most);

}  // namespace ablate
