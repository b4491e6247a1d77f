#include "ablate/models/pretrained/layer_types.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ablate {

const char* layer_type(const LayerConfig& layer) {
  return layer.mixing->window() > 0 ? kSlidingAttention : kFullAttention;
}

void read_layer_types(const ConfigReader& in, const std::function<bool(int64_t)>& slides,
                      const std::function<int64_t()>& window) {
  const Json listed = in.by_layer("layer_types");
  std::vector<std::string> mixers;
  for (int64_t layer = 0; layer < in.config.layers; ++layer) {
    const Json type = listed.is_null() ? Json(slides(layer) ? kSlidingAttention : kFullAttention) : listed[layer];
    if (type != kSlidingAttention && type != kFullAttention)
      refuse_setting(in.source, "layer_types", type, strf("{} or {}", kFullAttention, kSlidingAttention));
    mixers.emplace_back(type == kSlidingAttention ? "window" : "attention");
  }
  if (std::ranges::count(mixers, "window") == 0) return;
  in.set("model.mixing", shortest_pattern(mixers), "layer_types");
  in.set("model.window", window(), "sliding_window");
}

std::optional<int64_t> write_layer_types(const Architecture& model, Json& file) {
  std::optional<int64_t> window;
  file["layer_types"] = Json::array();
  for (const Layer& layer : model.layers) {
    file["layer_types"].push_back(layer_type(layer.config));
    if (!window && layer.config.mixing->window() > 0) window = layer.config.mixing->window();
  }
  return window;
}

}  // namespace ablate
