#include <nlohmann/json.hpp>

#include "ablate/models/families/families.h"
#include "ablate/models/pretrained/layer_types.h"

namespace ablate {
namespace {

constexpr int64_t kUsualSpan = 128;

// A token sees half of local_attention to each side.
void read_windows(const ConfigReader& in) {
  const auto slides = [&](int64_t layer) { return layer % in.integer("global_attn_every_n_layers", 3, 1) != 0; };
  const auto window = [&] {
    return in.integer("sliding_window", in.integer("local_attention", kUsualSpan, 0) / 2, 0) + 1;
  };
  read_layer_types(in, slides, window);
}

void write_windows(const Architecture& model, Json& file) {
  const std::optional<int64_t> window = write_layer_types(model, file);
  file["local_attention"] = window ? 2 * (*window - 1) : kUsualSpan;
}

// Our heads have the layers' activation.
void read_head_activation(const ConfigReader& in) {
  if (in.get("classifier_activation", "gelu") != in.get("hidden_activation", "gelu"))
    refuse_setting(in.source, "classifier_activation", in.get("classifier_activation", "gelu"),
                   "the same as hidden_activation");
}

void write_head_activation(const Architecture& /*model*/, Json& file) {
  file["classifier_activation"] = file.value("hidden_activation", "gelu");
}

// They all start with the same layer, so a classifier takes over the language model's.
std::vector<FamilyHead> modernbert_heads() {
  const auto tensors = [](const char* ours, const char* theirs) {
    return std::vector<TensorName>{
        {"head.transform", "head.dense"}, {"head.transform_norm", "head.norm"}, {ours, theirs}};
  };
  const auto classifier = [&](HeadKind kind, const char* class_suffix) {
    return FamilyHead{kind,
                      class_suffix,
                      tensors("head.output", "classifier"),
                      R"({"model.head.transform": true, "model.head.bias": true})",
                      {"classifier_dropout"},
                      0};
  };
  return {classifier(HeadKind::kSequence, "ForSequenceClassification"),
          classifier(HeadKind::kToken, "ForTokenClassification"),
          {.kind = HeadKind::kMaskedLm,
           .class_suffix = "ForMaskedLM",
           .tensors = tensors("head.vocabulary", "decoder"),
           .keys = {{"decoder_bias", "model.head.bias", "true"}}}};
}

}  // namespace

Family modernbert_family() {
  Family family = {
      "modernbert",
      "ModernBert",
      "model",
      R"({"model.type": "encoder", "model.position": "rotary", "model.embedding_norm": true,
          "model.first_attention_norm": false, "model.dropout": 0})",
      // Those two rates apply in places where ours do not.
      R"({"partial_rotary_factor": 1, "head_dim": null, "attention_dropout": 0, "mlp_dropout": 0})",
      {{"vocab_size", "vocabulary", "50368"},
       {"num_hidden_layers", "model.layers", "22"},
       {"hidden_size", "model.width", "768"},
       {"num_attention_heads", "model.heads", "12"},
       {"intermediate_size", "model.ffn_width", "1152"},
       {"hidden_activation", "model.ffn", R"("gelu")"},
       {"max_position_embeddings", "model.max_positions", "8192"},
       {"pad_token_id", "model.padding_id", "50283"},
       {"norm_eps", "model.norm_epsilon", "1e-5"},
       {"classifier_bias", "model.bias", "false"},
       {"norm_bias", "model.biases.norm", "false"},
       {"mlp_bias", "model.biases.ffn", "false"},
       {"embedding_dropout", "model.embedding_dropout", "0.0"},
       // Not among the head's keys, so that it outlasts further pretraining.
       {.theirs = "classifier_pooling",
        .ours = "model.pooling",
        .fallback = R"("cls")",
        .values = {{"cls", "first"}, {"mean", "mean"}}},
       {"tie_word_embeddings", "model.tie_embeddings", "true"},
       {"initializer_range", "model.init_std", "0.02"}},
      gated_activations(),
      {{"embeddings.token", ".embeddings.tok_embeddings"},
       {"embeddings.norm", ".embeddings.norm"},
       {"layers.#.attention_norm", ".layers.#.attn_norm"},
       {"layers.#.attention.query", ".layers.#.attn.Wqkv", false, 0, 3},
       {"layers.#.attention.key", ".layers.#.attn.Wqkv", false, 1, 3},
       {"layers.#.attention.value", ".layers.#.attn.Wqkv", false, 2, 3},
       {"layers.#.attention.output", ".layers.#.attn.Wo"},
       {"layers.#.ffn_norm", ".layers.#.mlp_norm"},
       {"layers.#.ffn.gate", ".layers.#.mlp.Wi", false, 0, 2},
       {"layers.#.ffn.up", ".layers.#.mlp.Wi", false, 1, 2},
       {"layers.#.ffn.down", ".layers.#.mlp.Wo"},
       {"final_norm", ".final_norm"}},
      modernbert_heads(),
  };
  add_attention_bias(family, "false");
  family.rules = {{read_windows, write_windows}, {read_head_activation, write_head_activation}};
  family.rotary = {{kFullAttention, "global_rope_theta", 160000}, {kSlidingAttention, "local_rope_theta", 10000}};
  family.example = "answerdotai/ModernBERT-base";
  return family;
}

}  // namespace ablate
