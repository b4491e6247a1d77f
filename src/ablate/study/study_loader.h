#pragma once

#include "ablate/study/variants/variant_builder.h"

// What load_study does with each setting and fold, once it has its file, folder and precision. Both throw InputError.
namespace ablate {

// All that can be checked with nothing read.
void check_study_keys(const Study& study);
void build_study(Study& study, SharedInputs& inputs);

}  // namespace ablate
