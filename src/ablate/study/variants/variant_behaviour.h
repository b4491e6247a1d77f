#pragma once

#include "ablate/study/study.h"

// Digests of what a variant's runs would do. Comparing graphs and schedules, not keys, finds the same experiment
// whatever route led to it.
namespace ablate {

struct Behaviour {
  std::string exact;  // equal when the runs would give the same numbers
  // Equal also when only the numbers of layers, heads or neurons differ. From fresh weights, that is another seed.
  std::string renumbered;
};

Behaviour behaviour_of(const Variant& variant, const TuneConfig& tune);

}  // namespace ablate
