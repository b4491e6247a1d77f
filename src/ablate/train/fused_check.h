#pragma once

#include "ablate/runtime/backend.h"

namespace ablate {

// Whether cuDNN's attention compiles on this device and agrees with the plain form, forwards and backwards, on packed
// rows. Warns when it does not.
bool fused_attention_works(Backend& backend);

}  // namespace ablate
