#include "ablate/models/families/families.h"

namespace ablate {

Family mistral_family() {
  Family family = renamed(llama_family(), "mistral", "Mistral", "mistralai/Mistral-7B-v0.1");
  family.drop_keys("attention_bias");
  family.drop_keys("mlp_bias");
  family.set_key({"intermediate_size", "model.ffn_width", "14336"});
  family.set_key({"num_key_value_heads", "model.kv_heads", "8"});
  family.set_key({"max_position_embeddings", "model.max_positions", "131072"});
  family.set_key({"sliding_window", "model.window", "4096"});
  return family;
}

}  // namespace ablate
