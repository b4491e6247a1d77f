#pragma once

#include "ablate/models/batch.h"
#include "ablate/nn/scope.h"

// The parts of the graph that read pixels.
namespace ablate {

// Pixels travel as bytes, and become numbers on the device.
Tensor normalized_pixels(const Batch& batch, const ImageConfig& image);

std::vector<Units> kernel_axes(int64_t outputs, int64_t inputs, int64_t size);

// A ViT's tokens before their positions are added: float32 [tokens, width]. `at` is the embeddings.
Tensor embed_patches(const Scope& at, const Batch& batch, const ImageConfig& image);

}  // namespace ablate
