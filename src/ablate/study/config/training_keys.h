#pragma once

#include "ablate/study/study.h"

namespace ablate {

// Checks the keys of the loss, the rates, μP and the weights' average against the variant's task, model and length.
// Throws InputError, or adds to its warnings.
void check_training_keys(Variant& variant);

}  // namespace ablate
