#include "ablate/models/families/families.h"

namespace ablate {

Family vit_family() {
  Family family = {
      "vit",
      "ViT",
      "vit",
      R"({"model.type": "encoder"})",
      R"({"qkv_bias": true, "head_dim": null})",
      {{"image_size", "model.image.size", "224"},
       {"patch_size", "model.image.patch", "16"},
       {"num_channels", "model.image.channels", "3"},
       {"num_hidden_layers", "model.layers", "12"},
       {"hidden_size", "model.width", "768"},
       {"num_attention_heads", "model.heads", "12"},
       {"intermediate_size", "model.ffn_width", "3072"},
       {"hidden_act", "model.ffn", R"("gelu")"},
       {"layer_norm_eps", "model.norm_epsilon", "1e-12"},
       {"hidden_dropout_prob", "model.dropout", "0.0"},
       {"attention_probs_dropout_prob", "model.attention_dropout", "0.0"},
       {"initializer_range", "model.init_std", "0.02"}},
      plain_activations(),
      {{"embeddings.token", ".embeddings.patch_embeddings.projection"},
       {.ours = "embeddings.class.weight", .theirs = ".embeddings.cls_token", .batched = true},
       {.ours = "embeddings.position.weight", .theirs = ".embeddings.position_embeddings", .batched = true},
       {"layers.#.attention_norm", ".encoder.layer.#.layernorm_before"},
       {"layers.#.attention.query", ".encoder.layer.#.attention.attention.query"},
       {"layers.#.attention.key", ".encoder.layer.#.attention.attention.key"},
       {"layers.#.attention.value", ".encoder.layer.#.attention.attention.value"},
       {"layers.#.attention.output", ".encoder.layer.#.attention.output.dense"},
       {"layers.#.ffn_norm", ".encoder.layer.#.layernorm_after"},
       {"layers.#.ffn.up", ".encoder.layer.#.intermediate.dense"},
       {"layers.#.ffn.down", ".encoder.layer.#.output.dense"},
       {"final_norm", ".layernorm"}},
      {{HeadKind::kSequence,
        "ForImageClassification",
        {{"head.output", "classifier"}},
        R"({"model.pooling": "first"})",
        {},
        0}},
      "ViT",
  };
  family.renames = {{"layers.", "encoder.layer."}, {"q_proj", "attention.query"}, {"k_proj", "attention.key"},
                    {"v_proj", "attention.value"}, {"o_proj", "output.dense"},    {"mlp.fc1", "intermediate.dense"},
                    {"mlp.fc2", "output.dense"}};
  family.example = "google/vit-base-patch16-224";
  return family;
}

}  // namespace ablate
