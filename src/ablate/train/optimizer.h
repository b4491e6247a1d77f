#pragma once

#include "ablate/model/parameters.h"
#include "ablate/runtime/hardware.h"
#include "ablate/train/config.h"

namespace ablate {

// A parameter that training changes.
struct Trained {
  Parameter parameter;
  Trainable part;
};

// What the optimizer keeps for each parameter, as the inputs SLOT/NAME. All start at zero.
std::vector<std::string> optimizer_slots(Optimizer optimizer);

// Clips the inputs gradient/NAME, updates the weights and slots in place, and gives "gradient_norm".
Computation optimizer_step(Optimizer optimizer, const std::vector<Trained>& trained, int64_t devices,
                           int64_t weight_shards, Platform platform);

// The input "step/settings" of that program, after `step` steps. No setting is compiled in.
HostArray optimizer_settings(const TrainConfig& config, double lr, int64_t step);

}  // namespace ablate
