#include "ablate/models/families/families.h"
#include "ablate/models/pretrained/layer_types.h"

namespace ablate {

Family gemma3_family() {
  const auto period = [](const ConfigReader& in) { return in.integer("sliding_window_pattern", 6, 1); };
  Family family = renamed(gemma_family(period), "gemma3_text", "Gemma3", "google/gemma-3-270m");
  family.set(R"({"model.qk_norm": "head"})");
  // Its config has a cap for the scores, which its attention in Transformers does not apply.
  family.only = R"({"partial_rotary_factor": 1, "is_causal": true, "use_bidirectional_attention": false,
                    "attn_logit_softcapping": null})";
  family.set_key({"vocab_size", "vocabulary", "262208"});
  family.set_key({"max_position_embeddings", "model.max_positions", "131072"});
  family.set_key({"final_logit_softcapping", "model.softcap.logits", "null"});
  family.rotary = {{kFullAttention, "rope_theta", 1e6}, {kSlidingAttention, "rope_local_base_freq", 1e4, false}};
  add_qk_norms(family, 1);
  drop_head(family, HeadKind::kToken);
  family.heads.push_back({HeadKind::kNone, "Model"});
  for (FamilyHead& head : family.heads) {
    if (head.kind != HeadKind::kCausalLm) head.class_suffix.insert(0, "Text");
  }
  return family;
}

}  // namespace ablate
