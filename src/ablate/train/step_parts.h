#pragma once

#include "ablate/train/train_step.h"

namespace ablate {

// A part of the model in one forward and backward pass: the embeddings, a layer's attention or FFN with its norm, a
// ResNet's stage, or the head with the loss.
struct StepPart {
  std::string name;
  int64_t parameters = 0;
  int64_t state_bytes = 0;       // its weights, and for those that train, the gradients and the optimizer's state
  int64_t activation_bytes = 0;  // what the backward pass reads of its forward pass, before the compiler's savings
  Computation program;           // its ops alone; what they took from other parts are now inputs
};

// Cuts the gradient program up by the sites that its ops are labelled with. In the model's order.
std::vector<StepPart> parts_of_step(const TrainStep& train_step, const Bucket& bucket);

}  // namespace ablate
