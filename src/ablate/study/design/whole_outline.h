#pragma once

#include "ablate/study/manifest.h"
#include "ablate/study/study.h"

namespace ablate {

// The manifest of a study with settings or folds, from those of its parts.
Manifest whole_outline(const Study& study, std::vector<Manifest> parts);

}  // namespace ablate
