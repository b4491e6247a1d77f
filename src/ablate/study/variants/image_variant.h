#pragma once

#include "ablate/study/study.h"

// What building a variant takes when its data are images. All throw InputError, naming the line at fault.
namespace ablate {

// Before the data is read: settles whether it is images, and refuses the keys that then have no effect. `own` are the
// settings that were written for this variant's backbone, not inherited from another.
void choose_input(Variant& variant, const std::vector<KeySetting>& own);

// Before the model is built: fills in what its config leaves to the images.
void fit_model_to_images(Variant& variant);

// Afterwards: gives each image the model's number of tokens.
void fit_images_to_model(Variant& variant);

}  // namespace ablate
