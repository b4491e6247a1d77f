#pragma once

#include "ablate/base/random.h"
#include "ablate/data/images/config.h"
#include "ablate/data/images/picture.h"

namespace ablate {

// The square that a model with this config sees. With the default `augment`, `random` has no effect.
Picture view_of(Picture picture, const ImageConfig& config, const AugmentConfig& augment = {},
                const Random& random = Random(0));

}  // namespace ablate
