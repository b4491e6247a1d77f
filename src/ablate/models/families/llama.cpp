#include "ablate/models/families/families.h"

namespace ablate {

Family llama_family() {
  Family family = {
      "llama",
      "Llama",
      "model",
      R"({"model.type": "decoder", "model.position": "rotary", "model.norm": "rms", "model.bias": false,
          "model.dropout": 0})",
      R"({"partial_rotary_factor": 1, "rope_interleaved": false, "layer_types": null, "is_causal": true})",
      {{"vocab_size", "vocabulary", "32000"},
       {"num_hidden_layers", "model.layers", "32"},
       {"hidden_size", "model.width", "4096"},
       {"num_attention_heads", "model.heads", "32"},
       {"head_dim", "model.head_size", "0"},
       {"hidden_act", "model.ffn", R"("silu")"},
       {"pad_token_id", "model.padding_id", "null"},
       {"rms_norm_eps", "model.norm_epsilon", "1e-6"},
       {"attention_dropout", "model.attention_dropout", "0"},
       {"tie_word_embeddings", "model.tie_embeddings", "false"},
       {"initializer_range", "model.init_std", "0.02"},
       {"intermediate_size", "model.ffn_width", "11008"},
       {"num_key_value_heads", "model.kv_heads", "0"},
       {"max_position_embeddings", "model.max_positions", "2048"},
       {"attention_bias", "model.bias", "false"},
       {"mlp_bias", "model.biases.ffn", "false"}},
      gated_activations(),
      {{"embeddings.token", ".embed_tokens"},
       {"layers.#.attention_norm", ".layers.#.input_layernorm"},
       {"layers.#.attention.query", ".layers.#.self_attn.q_proj"},
       {"layers.#.attention.key", ".layers.#.self_attn.k_proj"},
       {"layers.#.attention.value", ".layers.#.self_attn.v_proj"},
       {"layers.#.attention.output", ".layers.#.self_attn.o_proj"},
       {"layers.#.ffn_norm", ".layers.#.post_attention_layernorm"},
       {"layers.#.ffn.gate", ".layers.#.mlp.gate_proj"},
       {"layers.#.ffn.up", ".layers.#.mlp.up_proj"},
       {"layers.#.ffn.down", ".layers.#.mlp.down_proj"},
       {"final_norm", ".norm"}},
      decoder_heads("score", "ForCausalLM"),
  };
  add_attention_bias(family, "false");
  family.example = "HuggingFaceTB/SmolLM2-135M-Instruct";
  return family;
}

}  // namespace ablate
