#pragma once

#include "ablate/models/architecture.h"
#include "ablate/train/config.h"

namespace ablate {

// Changes with what a program's own blocks and kinds compute in a run, which no key tells. Empty when it uses none.
std::string digest_of_own_code(const Architecture& model, const TrainConfig& train, const Split& examples);

}  // namespace ablate
