#include "ablate/models/families/families.h"
#include "ablate/models/pretrained/config_reader.h"

namespace ablate {

Family qwen2_family() {
  Family family = renamed(llama_family(), "qwen2", "Qwen2", "Qwen/Qwen2.5-0.5B");
  family.set(R"({"model.biases.query": true, "model.biases.key": true, "model.biases.value": true})");
  family.only = R"({"partial_rotary_factor": 1, "is_causal": true})";
  family.drop_keys("attention_bias");
  family.drop_keys("mlp_bias");
  family.set_key({"vocab_size", "vocabulary", "151936"});
  family.set_key({"intermediate_size", "model.ffn_width", "22016"});
  family.set_key({"num_key_value_heads", "model.kv_heads", "32"});
  family.set_key({"max_position_embeddings", "model.max_positions", "32768"});
  family.heads_divide_width = false;
  family.rules = {optional_windows(
      4096, [](const ConfigReader& in, int64_t layer) { return layer >= in.integer("max_window_layers", 28, 0); })};
  return family;
}

}  // namespace ablate
