#pragma once

#include "ablate/base/json.h"
#include "ablate/study/config/yaml.h"

namespace ablate {

// A value that goes to the user's own code, where no declared key gives it a type. As in YAML 1.2, 1e-3 is a number and
// false a boolean; what is in quotes is text, and so is 007. Throws InputError for a number that JSON cannot hold.
Json typed_value(const YamlNode& node);

}  // namespace ablate
