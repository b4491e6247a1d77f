#pragma once

#include "ablate/models/architecture.h"

namespace ablate {

// Architecture's first step: fills in and checks the keys of images and ResNets, and sets the length of an example.
// Throws InputError.
void fill_in_vision(ModelConfig& config, TaskSpec& task_spec, const KeyLocations& locations);

void check_image_task(const TaskFormat& task, const KeyLocations& locations);

// Whether a `model.` key has an effect on a ResNet.
bool applies_to_resnet(const std::string& key);

}  // namespace ablate
