#pragma once

#include <set>

#include "ablate/study/study.h"

namespace ablate {

// The keys that the variant's other settings leave without any effect: those of a kind that it did not choose, as
// train.momentum with AdamW, and those whose condition does not hold. Any other is taken to have one.
std::set<std::string> idle_keys(const Variant& variant);

}  // namespace ablate
