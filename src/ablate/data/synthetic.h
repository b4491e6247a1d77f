#pragma once

#include <cstdint>

#include "ablate/base/random.h"
#include "ablate/data/examples.h"

namespace ablate {

// Distinct texts of 11 to 15 characters, such as C2CkCA2Am2A: a run of one capital, an equally long run of another,
// and digits and fillers in between. The digit says whether the label is the first capital or the second. Without
// positions a model cannot tell which is first, and without attention it cannot bring the digit and a capital
// together; either way it is left to guess between two.
Examples generate_order_task(int64_t count, const Random& random);

}  // namespace ablate
