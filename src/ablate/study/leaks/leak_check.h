#pragma once

#include "ablate/study/study.h"

namespace ablate {

// Tests each of the user's blocks for what it must not read. Throws InputError for a PyTorch block that leaks. A
// program's own block, which release 0.1 took on trust, gets a warning and sets Variant::leak. It also tells the model
// which of its blocks may stay packed.
void check_leaks(Variant& variant);

}  // namespace ablate
