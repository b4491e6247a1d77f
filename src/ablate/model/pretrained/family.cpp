#include "ablate/model/pretrained/family.h"

#include <algorithm>
#include <utility>

#include "ablate/base/text.h"

namespace ablate {
namespace {

using enum HeadKind;

std::vector<std::pair<std::string, std::string>> plain_activations() {
  return {{"gelu", "gelu"},           {"gelu_python", "gelu"},
          {"gelu_new", "gelu_tanh"},  {"gelu_pytorch_tanh", "gelu_tanh"},
          {"gelu_fast", "gelu_tanh"}, {"relu", "relu"}};
}

Family bert() {
  return {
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
      {{kSequence,
        "ForSequenceClassification",
        {{"head.pooler", ".pooler.dense"}, {"head.output", "classifier"}},
        R"({"model.pooling": "first", "model.head.pooler": "tanh"})",
        {"classifier_dropout"}},
       {kToken, "ForTokenClassification", {{"head.output", "classifier"}}, "{}", {"classifier_dropout"}},
       {kMaskedLm,
        "ForMaskedLM",
        {{"head.transform", "cls.predictions.transform.dense"},
         {"head.transform_norm", "cls.predictions.transform.LayerNorm"},
         {"head.vocabulary", "cls.predictions.decoder"},
         {"head.vocabulary.bias", "cls.predictions.bias"}}}},
  };
}

Family roberta(const std::string& type, const std::string& class_prefix, const std::string& vocabulary) {
  Family family = bert();
  family.type = type;
  family.class_prefix = class_prefix;
  family.prefix = "roberta";
  family.keys.front().fallback = vocabulary;
  std::ranges::find(family.keys, "pad_token_id", &ConfigKey::theirs)->fallback = "1";
  family.keys.push_back({"pad_token_id", "model.position_offset", "1"});
  family.heads = {
      {kSequence,
       "ForSequenceClassification",
       {{"head.pooler", "classifier.dense"}, {"head.output", "classifier.out_proj"}},
       R"({"model.pooling": "first", "model.head.pooler": "tanh", "model.head.dropout_before_pooler": true})",
       {"classifier_dropout"}},
      FamilyHead(*family.head(kToken)),
      // Its activation is GELU whatever the layers use, and ours is that of the layers.
      {.kind = kMaskedLm,
       .class_suffix = "ForMaskedLM",
       .tensors = {{"head.transform", "lm_head.dense"},
                   {"head.transform_norm", "lm_head.layer_norm"},
                   {"head.vocabulary", "lm_head.decoder"},
                   {"head.vocabulary.bias", "lm_head.bias"}},
       .only = R"({"hidden_act": "gelu"})"}};
  return family;
}

Family distilbert() {
  return {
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
      {{kSequence,
        "ForSequenceClassification",
        {{"head.pooler", "pre_classifier"}, {"head.output", "classifier"}},
        R"({"model.pooling": "first", "model.head.pooler": "relu"})",
        {"seq_classif_dropout"},
        0.2},
       {kToken, "ForTokenClassification", {{"head.output", "classifier"}}},
       {kMaskedLm,
        "ForMaskedLM",
        {{"head.transform", "vocab_transform"},
         {"head.transform_norm", "vocab_layer_norm"},
         {"head.vocabulary", "vocab_projector"}}}},
  };
}

std::vector<FamilyHead> decoder_heads(const std::string& tagger, const std::string& language_model) {
  return {{kSequence,
           "ForSequenceClassification",
           {{"head.output", "score"}},
           R"({"model.pooling": "last", "model.head.bias": false})",
           {},
           0},
          {kToken,
           "ForTokenClassification",
           {{"head.output", tagger}},
           R"({"model.head.bias": true})",
           {"classifier_dropout", "hidden_dropout"},
           0.1,
           R"({"token_classification_bias": true})"},
          {kCausalLm, language_model, {{"head.vocabulary", "lm_head"}}}};
}

Family gpt2() {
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
  return family;
}

// `own` are the keys, and the defaults, that differ within the family.
Family llama(const std::string& type, const std::string& class_prefix, const std::vector<ConfigKey>& own) {
  Family family = {
      type,
      class_prefix,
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
       {"initializer_range", "model.init_std", "0.02"}},
      {{"silu", "swiglu"}, {"swish", "swiglu"}, {"gelu", "geglu"}},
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
  family.keys.insert(family.keys.end(), own.begin(), own.end());
  return family;
}

Family vit() {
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
      {{kSequence, "ForImageClassification", {{"head.output", "classifier"}}, R"({"model.pooling": "first"})", {}, 0}},
      "ViT",
  };
  family.renames = {{"layers.", "encoder.layer."}, {"q_proj", "attention.query"}, {"k_proj", "attention.key"},
                    {"v_proj", "attention.value"}, {"o_proj", "output.dense"},    {"mlp.fc1", "intermediate.dense"},
                    {"mlp.fc2", "output.dense"}};
  return family;
}

Family resnet() {
  Family family = {
      "resnet",
      "ResNet",
      "resnet",
      R"({"model.dropout": 0})",
      R"({"hidden_act": "relu", "downsample_in_first_stage": false, "downsample_in_bottleneck": false})",
      {{"layer_type", "model.backbone", R"("bottleneck")"},
       {"num_channels", "model.image.channels", "3"},
       {"embedding_size", "model.resnet.stem_width", "64"},
       {"depths", "model.resnet.depths", "[3, 4, 6, 3]"},
       {"hidden_sizes", "model.resnet.widths", "[256, 512, 1024, 2048]"}},
      {{"basic", "resnet-18"}, {"bottleneck", "resnet-50"}},
      {},
      {{kSequence, "ForImageClassification", {{"head.output", "classifier.1"}}}},
      "ConvNext",
  };
  for (const std::string part : {".convolution", ".normalization"}) {
    family.tensors.push_back({"embeddings" + part, ".embedder.embedder" + part});
    family.tensors.push_back({"layers.#.blocks.#.steps.#" + part, ".encoder.stages.#.layers.#.layer.#" + part});
    family.tensors.push_back({"layers.#.blocks.#.shortcut" + part, ".encoder.stages.#.layers.#.shortcut" + part});
  }
  return family;
}

Family such_as(const std::string& example, Family family) {
  family.example = example;
  return family;
}

}  // namespace

HeadKind head_kind(const TaskFormat& task) {
  if (!task.has_head) return HeadKind::kNone;
  if (is_language_model(task)) return task.masked ? kMaskedLm : kCausalLm;
  return labels_tokens(task) ? kToken : kSequence;
}

const FamilyHead* Family::head(HeadKind kind) const {
  static const FamilyHead kBase = {HeadKind::kNone, "Model"};
  if (kind == HeadKind::kNone && !reads_images()) return &kBase;
  const auto found = std::ranges::find(heads, kind, &FamilyHead::kind);
  return found == heads.end() ? nullptr : &*found;
}

std::vector<TensorName> Family::places_of(const std::string& name, HeadKind kind, bool with_prefix) const {
  std::vector<std::string> parts = split(name, '.');
  std::vector<std::string> numbers;
  for (std::string& part : parts) {
    if (parse_integer(part)) numbers.push_back(std::exchange(part, "#"));
  }
  const std::string pattern = join(parts, ".");
  std::vector<TensorName> places;
  for (TensorName place : parts.front() == "head" && head(kind) != nullptr ? head(kind)->tensors : tensors) {
    if (pattern == place.ours + "." + parts.back()) {
      place.theirs += "." + parts.back();
    } else if (pattern != place.ours) {
      continue;
    }
    for (const std::string& number : numbers) place.theirs.replace(place.theirs.find('#'), 1, number);
    if (place.theirs.starts_with('.')) place.theirs = with_prefix ? prefix + place.theirs : place.theirs.substr(1);
    place.transposed = place.transposed && parts.back() == "weight";
    places.push_back(std::move(place));
  }
  return places;
}

const std::vector<Family>& families() {
  static const std::vector<Family> kFamilies = {
      such_as("google-bert/bert-base-uncased", bert()),
      such_as("distilbert/distilbert-base-uncased", distilbert()),
      such_as("FacebookAI/roberta-base", roberta("roberta", "Roberta", "50265")),
      such_as("FacebookAI/xlm-roberta-base", roberta("xlm-roberta", "XLMRoberta", "30522")),
      such_as("openai-community/gpt2", gpt2()),
      such_as("HuggingFaceTB/SmolLM2-135M-Instruct", llama("llama", "Llama",
                                                           {{"intermediate_size", "model.ffn_width", "11008"},
                                                            {"num_key_value_heads", "model.kv_heads", "0"},
                                                            {"max_position_embeddings", "model.max_positions", "2048"},
                                                            {"attention_bias", "model.bias", "false"},
                                                            {"mlp_bias", "model.bias", "false"}})),
      such_as("mistralai/Mistral-7B-v0.1", llama("mistral", "Mistral",
                                                 {{"intermediate_size", "model.ffn_width", "14336"},
                                                  {"num_key_value_heads", "model.kv_heads", "8"},
                                                  {"max_position_embeddings", "model.max_positions", "131072"},
                                                  {"sliding_window", "model.window", "4096"}})),
      such_as("google/vit-base-patch16-224", vit()),
      such_as("microsoft/resnet-50", resnet()),
  };
  return kFamilies;
}

const Family* find_family(const std::string& type) {
  const auto found = std::ranges::find(families(), type, &Family::type);
  return found == families().end() ? nullptr : &*found;
}

}  // namespace ablate
