#pragma once

#include "ablate/models/architecture.h"
#include "ablate/nn/parameter.h"

namespace ablate {

// How much of a parameter training may change.
struct Trainable {
  int64_t count = 0;
  int64_t axis = 0;
  std::vector<float> mask;  // along `axis`, when only some of it is frozen
};

Trainable trainable_part(const Architecture& model, const Parameter& parameter);
// Whether the whole tensor of this name is frozen.
bool is_frozen(const Architecture& model, const std::string& name);

}  // namespace ablate
