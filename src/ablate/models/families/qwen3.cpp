#include "ablate/models/families/families.h"

namespace ablate {

Family qwen3_family() {
  Family family = renamed(qwen2_family(), "qwen3", "Qwen3", "Qwen/Qwen3-0.6B");
  family.settings = llama_family().settings;
  family.set(R"({"model.qk_norm": "head"})");
  family.set_key({"head_dim", "model.head_size", "128"});
  add_attention_bias(family, "false");
  add_qk_norms(family);
  return family;
}

}  // namespace ablate
