#pragma once

#include "ablate/study/study.h"

namespace ablate {

// Checks the variant's model.lora, and adds to its modules_to_save what else of the head must train.
void settle_lora(Variant& variant, const TuneConfig& tune);

}  // namespace ablate
