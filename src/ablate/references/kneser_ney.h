#pragma once

#include "ablate/references/reference.h"

namespace ablate {

// An interpolated Kneser-Ney model of the baseline's tokens, which sees no further back than its example's start. It
// gives no accuracy. With a `discount` of 0, each order's is estimated from its counts.
Scores score_kneser_ney(const ReferenceContext& context, int64_t order, double discount);

}  // namespace ablate
