#pragma once

#include "ablate/graph/computation.h"
#include "ablate/kernels/forms.h"

namespace ablate {

// With kernels in place of the primitive ops that have one. It comes last, after gradients and vectorizing.
Computation with_kernels(Computation computation, const Forms& forms);

}  // namespace ablate
