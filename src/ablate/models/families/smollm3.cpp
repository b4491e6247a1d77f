#include <nlohmann/json.hpp>

#include "ablate/models/families/families.h"
#include "ablate/models/pretrained/layer_types.h"

namespace ablate {
namespace {

// Despite its name, no_rope_layers has a 1 for each layer that does rotate.
bool rotates(const ConfigReader& in, int64_t layer) {
  const Json listed = in.by_layer("no_rope_layers");
  if (listed.is_null()) return (layer + 1) % in.integer("no_rope_layer_interval", 4, 1) != 0;
  if (listed[layer] != 0 && listed[layer] != 1) in.refuse("no_rope_layers", "a 0 or a 1 for each layer");
  return listed[layer] == 1;
}

void read_positions(const ConfigReader& in) {
  Json positions = Json::array();
  for (int64_t layer = 0; layer < in.config.layers; ++layer)
    positions.push_back(rotates(in, layer) ? "rotary" : "none");
  if (!positions.empty()) in.set("model.position", positions, "no_rope_layers");
}

void write_positions(const Architecture& model, Json& file) {
  for (const Layer& layer : model.layers)
    file["no_rope_layers"].push_back(rule_of(layer.config.position).rotates ? 1 : 0);
}

}  // namespace

Family smollm3_family() {
  Family family = renamed(llama_family(), "smollm3", "SmolLM3", "HuggingFaceTB/SmolLM3-3B");
  family.only = R"({"partial_rotary_factor": 1, "is_causal": true})";
  family.set_key({"vocab_size", "vocabulary", "128256"});
  family.set_key({"num_hidden_layers", "model.layers", "36"});
  family.set_key({"hidden_size", "model.width", "2048"});
  family.set_key({"num_attention_heads", "model.heads", "16"});
  family.set_key({"num_key_value_heads", "model.kv_heads", "4"});
  family.set_key({"max_position_embeddings", "model.max_positions", "32768"});
  family.set_key({"pad_token_id", "model.padding_id", "128004"});
  family.set_key({"tie_word_embeddings", "model.tie_embeddings", "true"});
  family.heads_divide_width = false;
  family.rotary = {{.usual_theta = 2e6}};
  family.rules = {{read_positions, write_positions},
                  optional_windows(0, [](const ConfigReader& in, int64_t layer) { return !rotates(in, layer); })};
  return family;
}

}  // namespace ablate
