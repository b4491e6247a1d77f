#pragma once

#include "ablate/model/scope.h"

// The parts of the graph that read pixels.
namespace ablate {

// A ViT's tokens before their positions are added: float32 [tokens, width]. `at` is the embeddings.
Tensor embed_patches(const Scope& at);

// A ResNet's last feature map, averaged over the image: float32 [examples, channels].
Tensor resnet_features(const Scope& root);

}  // namespace ablate
