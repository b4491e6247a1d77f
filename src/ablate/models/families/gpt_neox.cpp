#include "ablate/models/families/families.h"

namespace ablate {

Family gpt_neox_family() {
  const auto fused = [](const char* ours, int64_t part) {
    return TensorName{
        .ours = ours, .theirs = ".layers.#.attention.query_key_value", .part = part, .parts = 3, .by_head = true};
  };
  Family family = {
      "gpt_neox",
      "GPTNeoX",
      "gpt_neox",
      R"({"model.type": "decoder", "model.position": "rotary"})",
      R"({"head_dim": null, "layer_types": null})",
      {{"vocab_size", "vocabulary", "50432"},
       {"num_hidden_layers", "model.layers", "44"},
       {"hidden_size", "model.width", "6144"},
       {"num_attention_heads", "model.heads", "64"},
       {"intermediate_size", "model.ffn_width", "24576"},
       {"hidden_act", "model.ffn", R"("gelu")"},
       {"max_position_embeddings", "model.max_positions", "2048"},
       {"pad_token_id", "model.padding_id", "null"},
       {"layer_norm_eps", "model.norm_epsilon", "1e-5"},
       {"use_parallel_residual", "model.parallel_residual", "true"},
       {"hidden_dropout", "model.dropout", "0.0"},
       {"attention_dropout", "model.attention_dropout", "0.0"},
       {"tie_word_embeddings", "model.tie_embeddings", "false"},
       {"initializer_range", "model.init_std", "0.02"}},
      plain_activations(),
      {{"embeddings.token", ".embed_in"},
       {"layers.#.attention_norm", ".layers.#.input_layernorm"},
       fused("layers.#.attention.query", 0),
       fused("layers.#.attention.key", 1),
       fused("layers.#.attention.value", 2),
       {"layers.#.attention.output", ".layers.#.attention.dense"},
       {"layers.#.ffn_norm", ".layers.#.post_attention_layernorm"},
       {"layers.#.ffn.up", ".layers.#.mlp.dense_h_to_4h"},
       {"layers.#.ffn.down", ".layers.#.mlp.dense_4h_to_h"},
       {"final_norm", ".final_layer_norm"}},
      decoder_heads("classifier", "ForCausalLM"),
  };
  for (FamilyHead& head : family.heads) {
    if (head.kind == HeadKind::kToken) head.dropout_keys = {"classifier_dropout"};
    if (head.kind == HeadKind::kCausalLm) head.tensors = {{"head.vocabulary", "embed_out"}};
  }
  add_attention_bias(family, "true");
  family.rotary = {{.theta = "rotary_emb_base", .fraction = "rotary_pct", .usual_fraction = 0.25}};
  family.renames = {{"lm_head.", "embed_out."}};
  family.trains_padding = true;
  family.example = "EleutherAI/pythia-70m";
  return family;
}

}  // namespace ablate
