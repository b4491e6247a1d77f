#pragma once

#include "ablate/data/examples.h"
#include "ablate/data/images/config.h"
#include "ablate/data/split.h"

namespace ablate {

// Examples that have images, each as one token until a model says how many it makes.
Split encode_images(const Examples& examples, const TaskFormat& task);

// The same images as `tokens` tokens each.
Split with_image_tokens(Split split, int64_t tokens);

// Fills in the size and channels that `config` leaves automatic.
void fit_to_images(ImageConfig& config, const Split& train);

}  // namespace ablate
