#pragma once

#include <span>

#include "ablate/report/comparison/contrast.h"

namespace ablate {

// Gives each view the effects and trends of the study's grid, if every cell of that is a variant. They are one family.
void compare_grid(std::span<const ComparisonView> views);

}  // namespace ablate
