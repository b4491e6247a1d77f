#pragma once

#include "ablate/nn/scope.h"

namespace ablate {

// A layer's FFN as a mixture of experts: each token takes the few that its router likes best, and the shared ones.
Tensor mixture_of_experts(const Scope& at, const Tensor& x);

// Which experts the router's logits pick, by their places among those that are left: i32 [tokens, active].
Tensor chosen_experts(const Layer& layer, const Tensor& logits);
// Whether each choice is each of so many experts: [tokens, active, experts].
Tensor one_hot_choices(const Tensor& choices, int64_t experts);

}  // namespace ablate
