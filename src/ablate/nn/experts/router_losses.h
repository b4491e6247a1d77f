#pragma once

#include "ablate/nn/scope.h"

// What training makes of the routers' logits, once every layer has given its own. `labels` are those of the batch's
// items, and tell which rows of a narrowed layer are padding.
namespace ablate {

// The balance loss and the z-loss. Each is a mean over the layers that have a router.
std::vector<AddedLoss> router_losses(const ForwardContext& context, const Tensor& labels);

// How many tokens chose each expert, layer after layer, as float32. Empty for a model without a router.
Tensor tokens_by_expert(const ForwardContext& context, const Tensor& labels);

}  // namespace ablate
