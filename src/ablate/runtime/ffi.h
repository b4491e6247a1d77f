#pragma once

#include "ablate/runtime/pjrt.h"

namespace ablate {

// Lets the CPU plugin's programs call our kernels. Once is enough, and more does no harm.
void register_kernels(const Pjrt& api);

}  // namespace ablate
