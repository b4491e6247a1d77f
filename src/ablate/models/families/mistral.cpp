#include "ablate/models/families/families.h"

namespace ablate {

Family mistral_family() {
  Family family = llama_family();
  family.type = "mistral";
  family.class_prefix = "Mistral";
  family.example = "mistralai/Mistral-7B-v0.1";
  std::erase_if(family.keys, [](const ConfigKey& key) { return key.ours == "model.bias"; });
  family.set_key({"intermediate_size", "model.ffn_width", "14336"});
  family.set_key({"num_key_value_heads", "model.kv_heads", "8"});
  family.set_key({"max_position_embeddings", "model.max_positions", "131072"});
  family.set_key({"sliding_window", "model.window", "4096"});
  return family;
}

}  // namespace ablate
