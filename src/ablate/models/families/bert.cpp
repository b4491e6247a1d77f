#include "ablate/models/families/families.h"

namespace ablate {

Family bert_family() {
  Family family = {
      "bert",
      "Bert",
      "bert",
      R"({"model.type": "encoder", "model.norm_position": "post", "model.embedding_norm": true})",
      R"({"position_embedding_type": "absolute", "is_decoder": false})",
      {{"vocab_size", "vocabulary", "30522"},
       {"num_hidden_layers", "model.layers", "12"},
       {"hidden_size", "model.width", "768"},
       {"num_attention_heads", "model.heads", "12"},
       {"intermediate_size", "model.ffn_width", "3072"},
       {"hidden_act", "model.ffn", R"("gelu")"},
       {"max_position_embeddings", "model.max_positions", "512"},
       {"type_vocab_size", "model.token_types", "2"},
       {"layer_norm_eps", "model.norm_epsilon", "1e-12"},
       {"pad_token_id", "model.padding_id", "0"},
       {"hidden_dropout_prob", "model.dropout", "0.1"},
       {"attention_probs_dropout_prob", "model.attention_dropout", "0.1"},
       {"tie_word_embeddings", "model.tie_embeddings", "true"},
       {"initializer_range", "model.init_std", "0.02"}},
      plain_activations(),
      {{"embeddings.token", ".embeddings.word_embeddings"},
       {"embeddings.position", ".embeddings.position_embeddings"},
       {"embeddings.type", ".embeddings.token_type_embeddings"},
       {"embeddings.norm", ".embeddings.LayerNorm"},
       {"layers.#.attention.query", ".encoder.layer.#.attention.self.query"},
       {"layers.#.attention.key", ".encoder.layer.#.attention.self.key"},
       {"layers.#.attention.value", ".encoder.layer.#.attention.self.value"},
       {"layers.#.attention.output", ".encoder.layer.#.attention.output.dense"},
       {"layers.#.attention_norm", ".encoder.layer.#.attention.output.LayerNorm"},
       {"layers.#.ffn.up", ".encoder.layer.#.intermediate.dense"},
       {"layers.#.ffn.down", ".encoder.layer.#.output.dense"},
       {"layers.#.ffn_norm", ".encoder.layer.#.output.LayerNorm"}},
      {{HeadKind::kSequence,
        "ForSequenceClassification",
        {{"head.pooler", ".pooler.dense"}, {"head.output", "classifier"}},
        R"({"model.pooling": "first", "model.head.pooler": "tanh"})",
        {"classifier_dropout"}},
       {HeadKind::kToken, "ForTokenClassification", {{"head.output", "classifier"}}, "{}", {"classifier_dropout"}},
       {HeadKind::kMaskedLm,
        "ForMaskedLM",
        {{"head.transform", "cls.predictions.transform.dense"},
         {"head.transform_norm", "cls.predictions.transform.LayerNorm"},
         {"head.vocabulary", "cls.predictions.decoder"},
         {"head.vocabulary.bias", "cls.predictions.bias"}}}},
  };
  family.example = "google-bert/bert-base-uncased";
  return family;
}

}  // namespace ablate
