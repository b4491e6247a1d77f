#include "ablate/models/families/families.h"

namespace ablate {

Family distilbert_family() {
  Family family = {
      "distilbert",
      "DistilBert",
      "distilbert",
      R"({"model.type": "encoder", "model.norm_position": "post", "model.embedding_norm": true,
          "model.norm_epsilon": 1e-12, "model.dropout_after_attention": false})",
      R"({"sinusoidal_pos_embds": false})",
      {{"vocab_size", "vocabulary", "30522"},
       {"n_layers", "model.layers", "6", "num_hidden_layers"},
       {"dim", "model.width", "768", "hidden_size"},
       {"n_heads", "model.heads", "12", "num_attention_heads"},
       {"hidden_dim", "model.ffn_width", "3072"},
       {"activation", "model.ffn", R"("gelu")"},
       {"max_position_embeddings", "model.max_positions", "512"},
       {"pad_token_id", "model.padding_id", "0"},
       {"dropout", "model.dropout", "0.1"},
       {"attention_dropout", "model.attention_dropout", "0.1"},
       {"tie_word_embeddings", "model.tie_embeddings", "true"},
       {"initializer_range", "model.init_std", "0.02"}},
      plain_activations(),
      {{"embeddings.token", ".embeddings.word_embeddings"},
       {"embeddings.position", ".embeddings.position_embeddings"},
       {"embeddings.norm", ".embeddings.LayerNorm"},
       {"layers.#.attention.query", ".transformer.layer.#.attention.q_lin"},
       {"layers.#.attention.key", ".transformer.layer.#.attention.k_lin"},
       {"layers.#.attention.value", ".transformer.layer.#.attention.v_lin"},
       {"layers.#.attention.output", ".transformer.layer.#.attention.out_lin"},
       {"layers.#.attention_norm", ".transformer.layer.#.sa_layer_norm"},
       {"layers.#.ffn.up", ".transformer.layer.#.ffn.lin1"},
       {"layers.#.ffn.down", ".transformer.layer.#.ffn.lin2"},
       {"layers.#.ffn_norm", ".transformer.layer.#.output_layer_norm"}},
      {{HeadKind::kSequence,
        "ForSequenceClassification",
        {{"head.pooler", "pre_classifier"}, {"head.output", "classifier"}},
        R"({"model.pooling": "first", "model.head.pooler": "relu"})",
        {"seq_classif_dropout"},
        0.2},
       {HeadKind::kToken, "ForTokenClassification", {{"head.output", "classifier"}}},
       {HeadKind::kMaskedLm,
        "ForMaskedLM",
        {{"head.transform", "vocab_transform"},
         {"head.transform_norm", "vocab_layer_norm"},
         {"head.vocabulary", "vocab_projector"}}}},
  };
  family.example = "distilbert/distilbert-base-uncased";
  return family;
}

}  // namespace ablate
