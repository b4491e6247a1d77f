#pragma once

#include "ablate/base/fields.h"

namespace ablate {

// Numbers from 0 up, under names of the user's choosing.
using NamedNumbers = std::map<std::string, double>;

// A mapping adds to the entries that there are, so that a variant may change one. `none` clears them.
Field::Records named_numbers(std::string key, NamedNumbers& numbers, std::string type);

}  // namespace ablate
