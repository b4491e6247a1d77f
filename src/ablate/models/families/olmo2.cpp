#include "ablate/models/families/families.h"

namespace ablate {

Family olmo2_family() {
  Family family = renamed(llama_family(), "olmo2", "Olmo2", "allenai/OLMo-2-0425-1B");
  family.set(R"({"model.norm_position": "output", "model.qk_norm": "whole"})");
  family.drop_keys("attention_bias");
  family.drop_keys("mlp_bias");
  add_attention_bias(family, "false");
  family.set_key({"vocab_size", "vocabulary", "50304"});
  family.set_key({"pad_token_id", "model.padding_id", "1"});
  family.set_key({"rms_norm_eps", "model.norm_epsilon", "1e-5"});
  family.heads_divide_width = false;
  std::erase_if(family.tensors, [](const TensorName& tensor) { return tensor.theirs.ends_with("layernorm"); });
  family.set_tensor({"layers.#.attention_output_norm", ".layers.#.post_attention_layernorm"});
  family.set_tensor({"layers.#.ffn_output_norm", ".layers.#.post_feedforward_layernorm"});
  add_qk_norms(family);
  drop_head(family, HeadKind::kToken);
  return family;
}

}  // namespace ablate
