#pragma once

#include "ablate/models/weights.h"

// What LoRA means for a whole model. An adapter itself is in nn/lora.h.
namespace ablate {

// The weights of all that could have an adapter, each under its projection's name.
std::map<std::string, Parameter> projections_of(const Architecture& model);

// Throws InputError for a selector that the user wrote and that matches nothing, and for what LoRA cannot do.
void check_lora(const Architecture& model, const KeyLocations& locations);

Architecture without_lora(Architecture model);
// For that model: each adapter's product is added to its projection's weight.
SourceTensors merge_adapters(const LoraConfig& lora, const SourceTensors& tensors);
// Whether `model` would have all the adapters of `tensors`, at the same scale.
bool keeps_adapters(const Architecture& model, const LoraConfig& lora, const SourceTensors& tensors);

}  // namespace ablate
