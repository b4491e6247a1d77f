#pragma once

#include "ablate/study/blocks/trace_cache.h"
#include "ablate/study/study.h"

namespace ablate {

// Gives train.loss and train.extra_loss their graphs, once the variant's model is complete. Throws InputError.
void import_losses(Variant& variant, TraceCache& traces);

}  // namespace ablate
