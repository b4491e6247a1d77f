#include "ablate/models/families/families.h"

namespace ablate {

Family gpt2_family() {
  Family family = {
      "gpt2",
      "GPT2",
      "transformer",
      R"({"model.type": "decoder"})",
      R"({"scale_attn_weights": true, "scale_attn_by_inverse_layer_idx": false})",
      {{"vocab_size", "vocabulary", "50257"},
       {"n_layer", "model.layers", "12", "num_hidden_layers"},
       {"n_embd", "model.width", "768", "hidden_size"},
       {"n_head", "model.heads", "12", "num_attention_heads"},
       {"n_inner", "model.ffn_width", "0"},
       {"activation_function", "model.ffn", R"("gelu_new")"},
       {"n_positions", "model.max_positions", "1024", "max_position_embeddings"},
       {"pad_token_id", "model.padding_id", "null"},
       {"layer_norm_epsilon", "model.norm_epsilon", "1e-5"},
       {"resid_pdrop", "model.dropout", "0.1"},
       {"attn_pdrop", "model.attention_dropout", "0.1"},
       {"embd_pdrop", "model.embedding_dropout", "0.1"},
       {"tie_word_embeddings", "model.tie_embeddings", "true"},
       {"initializer_range", "model.init_std", "0.02"}},
      plain_activations(),
      {{"embeddings.token", ".wte"},
       {"embeddings.position", ".wpe"},
       {"layers.#.attention_norm", ".h.#.ln_1"},
       {"layers.#.attention.query", ".h.#.attn.c_attn", true, 0, 3},
       {"layers.#.attention.key", ".h.#.attn.c_attn", true, 1, 3},
       {"layers.#.attention.value", ".h.#.attn.c_attn", true, 2, 3},
       {"layers.#.attention.output", ".h.#.attn.c_proj", true},
       {"layers.#.ffn_norm", ".h.#.ln_2"},
       {"layers.#.ffn.up", ".h.#.mlp.c_fc", true},
       {"layers.#.ffn.down", ".h.#.mlp.c_proj", true},
       {"final_norm", ".ln_f"}},
      decoder_heads("classifier", "LMHeadModel"),
  };
  family.trains_padding = true;
  family.example = "openai-community/gpt2";
  return family;
}

}  // namespace ablate
