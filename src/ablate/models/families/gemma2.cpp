#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/models/families/families.h"
#include "ablate/models/pretrained/layer_types.h"

namespace ablate {
namespace {

constexpr int64_t kUsualWindow = 4096;

int64_t head_size(const ModelConfig& config) {
  return config.layer.head_size > 0 ? config.layer.head_size : config.width / config.layer.heads;
}

void read_score_scale(const ConfigReader& in) {
  const int64_t scalar = in.integer("query_pre_attn_scalar", 256, 1);
  if (scalar != head_size(in.config))
    in.set("model.attention_scale", 1 / std::sqrt(static_cast<double>(scalar)), "query_pre_attn_scalar");
}

void write_score_scale(const Architecture& model, Json& file) {
  const std::optional<double> scale = model.config.layer.attention_scale;
  file["query_pre_attn_scalar"] =
      scale ? std::max<int64_t>(1, std::llround(std::pow(*scale, -2))) : head_size(model.config);
}

ConfigRule windows(const std::function<int64_t(const ConfigReader&)>& period) {
  const auto read = [period](const ConfigReader& in) {
    read_layer_types(
        in, [&](int64_t layer) { return (layer + 1) % period(in) != 0; },
        [&] { return in.integer("sliding_window", kUsualWindow, 1); });
  };
  // Transformers makes the window's mask even if no layer uses it.
  const auto write = [](const Architecture& model, Json& file) {
    const int64_t window = write_layer_types(model, file).value_or(kUsualWindow);
    file["sliding_window"] = window;
  };
  return {read, write};
}

}  // namespace

Family gemma_family(const std::function<int64_t(const ConfigReader&)>& period) {
  Family family = llama_family();
  family.set(R"({"model.norm_position": "sandwich", "model.scale_embeddings": true})");
  family.only = R"({"partial_rotary_factor": 1, "is_causal": true, "use_bidirectional_attention": false})";
  for (const char* key : {"hidden_act", "attention_bias", "mlp_bias"}) family.drop_keys(key);
  add_attention_bias(family, "false");
  family.set_key({"num_hidden_layers", "model.layers", "26"});
  family.set_key({"hidden_size", "model.width", "2304"});
  family.set_key({"intermediate_size", "model.ffn_width", "9216"});
  family.set_key({"num_attention_heads", "model.heads", "8"});
  family.set_key({"num_key_value_heads", "model.kv_heads", "4"});
  family.set_key({"head_dim", "model.head_size", "256"});
  family.set_key({"hidden_activation", "model.ffn", R"("gelu_pytorch_tanh")"});
  family.set_key({"pad_token_id", "model.padding_id", "0"});
  family.set_key({"tie_word_embeddings", "model.tie_embeddings", "true"});
  family.rules = {{read_score_scale, write_score_scale}, windows(period)};
  family.set_tensor({"layers.#.attention_output_norm", ".layers.#.post_attention_layernorm"});
  family.set_tensor({"layers.#.ffn_norm", ".layers.#.pre_feedforward_layernorm"});
  family.set_tensor({"layers.#.ffn_output_norm", ".layers.#.post_feedforward_layernorm"});
  for (TensorName& tensor : family.tensors) tensor.offset = tensor.ours.ends_with("_norm") ? 1 : 0;
  return family;
}

Family gemma2_family() {
  Family family = renamed(gemma_family([](const ConfigReader&) { return 2; }), "gemma2", "Gemma2", "google/gemma-2-2b");
  family.set_key({"vocab_size", "vocabulary", "256000"});
  family.set_key({"max_position_embeddings", "model.max_positions", "8192"});
  family.set_key({"attn_logit_softcapping", "model.softcap.attention", "50.0"});
  family.set_key({"final_logit_softcapping", "model.softcap.logits", "30.0"});
  return family;
}

}  // namespace ablate
