#pragma once

#include "ablate/study/study.h"

namespace ablate {

// The fresh matrices that this entry of model.zero_init reaches.
std::vector<Parameter> zero_started(const Variant& variant, ZeroInit part);

// Checks the keys of the loss, the rates, the start, μP and the weights' average against the variant's task, model and
// length. Throws InputError, or adds to its warnings.
void check_training_keys(Variant& variant);

}  // namespace ablate
