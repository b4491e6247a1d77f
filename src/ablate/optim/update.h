#pragma once

#include "ablate/graph/computation.h"
#include "ablate/models/parameters.h"
#include "ablate/optim/optimizer.h"
#include "ablate/runtime/hardware.h"

namespace ablate {

// What one parameter's learning rate or weight decay is multiplied by.
struct RateScale {
  double whole = 1;
  std::vector<std::pair<int64_t, std::vector<float>>> along_axes;  // further factors, for some heads or neurons
};

// A parameter that training changes.
struct Trained {
  Parameter parameter;
  Trainable part;
  RateScale lr;
  RateScale weight_decay;
};

ParameterGroup group_of(const Parameter& parameter);

std::vector<Trained> trained_parameters(const Architecture& model);

struct UpdateOptions {
  Platform platform = Platform::kCpu;
  int64_t devices = 1;
  int64_t weight_shards = 1;
  DType compute = DType::kF32;
  bool averages = false;
};

// With `averages`, the state of this key is each weight's average over the steps.
constexpr const char* kAveragedWeights = "averaged_weights";

// Clips the inputs gradient/NAME, updates the weights NAME and the optimizer's state KEY/NAME in place, and gives
// "gradient_norm".
Computation update_program(const Optimizer& optimizer, const std::vector<Trained>& trained,
                           const UpdateOptions& options = {});

// The optimizer's state in that program.
std::vector<Port> optimizer_state_of(const Computation& update);
// In numbers, on one of the devices that share it out.
int64_t optimizer_state_size(const Computation& update);

// What holds for every optimizer in a step.
struct UpdateSettings {
  double lr;
  double weight_decay;
  double clip;  // 0 does not clip
  // With `averages`, how far the average moves to the new weights; 1 copies them.
  std::optional<double> average_rate;
};

// The program's input "step/settings", after `step` steps.
HostArray update_settings(const Optimizer& optimizer, const UpdateSettings& settings, int64_t step);

}  // namespace ablate
