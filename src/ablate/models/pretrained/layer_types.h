#pragma once

#include "ablate/models/architecture.h"
#include "ablate/models/pretrained/config_reader.h"

// Transformers' layer_types, which says which layers attend within a window.
namespace ablate {

constexpr const char* kFullAttention = "full_attention";
constexpr const char* kSlidingAttention = "sliding_attention";

const char* layer_type(const LayerConfig& layer);

// `slides` is for a file without the list. If any layer slides, `window` is asked for model.window.
void read_layer_types(const ConfigReader& in, const std::function<bool(int64_t layer)>& slides,
                      const std::function<int64_t()>& window);

// Returns the first sliding layer's window, if there is one.
std::optional<int64_t> write_layer_types(const Architecture& model, Json& file);

}  // namespace ablate
