#pragma once

#include <cstdint>

namespace ablate {

// The groups that optimizers treat differently. Each parameter is in one.
enum class ParameterGroup : uint8_t {
  kEmbeddings,  // tables of tokens, positions and types; a ViT's patch kernel; a ResNet's stem
  kHidden,      // the layers' matrices, [outputs, inputs], and kernels, [outputs, inputs, height, width]
  kHead,        // the matrices after the last layer
  kVectors,     // biases, norms and depthwise filters, wherever they are
};

}  // namespace ablate
