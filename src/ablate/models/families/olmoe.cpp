#include "ablate/models/families/families.h"

namespace ablate {

Family olmoe_family() {
  Family family = renamed(llama_family(), "olmoe", "Olmoe", "allenai/OLMoE-1B-7B-0924");
  family.set(R"({"model.qk_norm": "whole"})");
  // Its query norm is as wide as the model, whatever the heads.
  family.drop_keys("head_dim");
  family.drop_keys("attention_bias");
  family.drop_keys("mlp_bias");
  add_attention_bias(family, "false");
  family.set_key({"vocab_size", "vocabulary", "50304"});
  family.set_key({"num_hidden_layers", "model.layers", "16"});
  family.set_key({"hidden_size", "model.width", "2048"});
  family.set_key({"num_attention_heads", "model.heads", "16"});
  family.set_key({"intermediate_size", "model.ffn_width", "2048"});
  family.set_key({"max_position_embeddings", "model.max_positions", "4096"});
  family.set_key({"pad_token_id", "model.padding_id", "1"});
  family.set_key({"rms_norm_eps", "model.norm_epsilon", "1e-5"});
  family.set_key({"clip_qkv", "model.clip_qkv", "null"});
  family.set_key({"num_experts_per_tok", "model.experts.active", "8"});
  family.set_key({"norm_topk_prob", "model.experts.norm_topk_prob", "false"});
  family.set_key({"router_aux_loss_coef", "model.experts.router_aux_loss_coef", "0.01"});
  add_qk_norms(family);
  add_experts(family, {"num_experts", "model.experts.count", "64", "num_local_experts"},
              {"mlp", "gate_proj", "up_proj", "down_proj"});
  drop_head(family, HeadKind::kSequence);
  drop_head(family, HeadKind::kToken);
  return family;
}

}  // namespace ablate
