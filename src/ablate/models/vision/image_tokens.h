#pragma once

#include "ablate/data/split.h"
#include "ablate/models/architecture.h"

namespace ablate {

// A split of images with the tokens that this model makes of each. A split of texts stays as it is.
Split as_tokens_of(const Architecture& model, Split split);

// "class", or a patch's row and column, such as "2,5".
std::string image_token_name(const Architecture& model, int64_t position);

}  // namespace ablate
