#include "ablate/models/pretrained/rope_parameters.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/models/pretrained/layer_types.h"

namespace ablate {
namespace {

constexpr const char* kOriginalLength = "original_max_position_embeddings";
constexpr const char* kFraction = "partial_rotary_factor";

// One set of parameters, whichever way the file spells them.
class RopeReader {
 public:
  RopeReader(const ConfigReader& in, const RotaryKeys& keys)
      : in_(in),
        keys_(keys),
        name_(keys.scaled && !member(in.file, "rope_scaling").empty() ? "rope_scaling" : "rope_parameters"),
        rope_(keys.layer_type.empty() ? for_all_layers() : for_layer_type()) {}

  void read() const {
    read_or("rope_theta", keys_.theta, keys_.usual_theta, "model.rotary.theta");
    if (!keys_.fraction.empty()) {
      read_or(kFraction, keys_.fraction, keys_.usual_fraction, "model.rotary.fraction");
    } else if (!get(kFraction).is_null() && get(kFraction) != 1) {
      refuse(kFraction, "1");
    }
    const Json type = get(rope_.contains("rope_type") ? "rope_type" : "type");
    if (type.is_null() || type == "default") return;
    if (type == "linear") return take("factor", "model.rotary.scale");
    if (type == "llama3") return read_llama3();
    if (type == "yarn") return read_yarn();
    refuse_setting(in_.source, name_ + ".rope_type", type, "default, linear, llama3 or yarn");
  }

 private:
  Json for_all_layers() const {
    Json rope = member(in_.file, name_);
    if (!rope.is_null() && (!rope.is_object() || std::ranges::any_of(rope, &Json::is_object)))
      in_.refuse(name_, "one set of parameters for all layers");
    // The key beside the parameters comes first.
    if (in_.file.contains(kOriginalLength)) rope[kOriginalLength] = in_.file[kOriginalLength];
    return rope;
  }

  Json for_layer_type() const {
    const Json all = member(in_.file, "rope_parameters");
    const auto is_set = [](const Json& value) { return value.is_object() || value.is_null(); };
    if (!is_set(all) || !std::ranges::all_of(all, is_set))
      in_.refuse("rope_parameters", "a set of parameters for each layer type");
    Json rope = member(all, keys_.layer_type);
    if (name_ != "rope_scaling") return rope;
    // Transformers 4 follows the older name, `type`, and 5 does not.
    if (!in_.file[name_].contains("rope_type")) in_.refuse(name_, "a rope_type");
    rope.update(in_.file[name_]);
    return rope;
  }

  Json get(const std::string& key) const { return member(rope_, key); }
  [[noreturn]] void refuse(const std::string& key, std::string_view known) const {
    refuse_setting(in_.source, name_ + "." + key, get(key), known);
  }
  void take(const std::string& key, const std::string& ours) const { in_.set(ours, get(key), name_ + "." + key); }

  // 0 if it is not set.
  double number(const std::string& key) const {
    if (!get(key).is_null() && !get(key).is_number()) refuse(key, "a number");
    return get(key).is_null() ? 0 : get(key).get<double>();
  }

  void read_or(const std::string& key, const std::string& older, double usual, const std::string& ours) const {
    const Json outer = member(in_.file, older);
    const Json value = !get(key).is_null() ? get(key) : outer.is_null() ? Json(usual) : outer;
    if (!value.is_number()) refuse_setting(in_.source, get(key).is_null() ? older : key, value, "a number");
    // Some versions wrote GPT-NeoX's under both names, and they differ in which they read.
    if (keys_.layer_type.empty() && key != older && in_.get(key, value) != value)
      in_.refuse(key, strf("the same as {}", older));
    in_.set(ours, value, older);
  }

  void read_original_length() const {
    in_.set("model.rotary.original_length",
            rope_.contains(kOriginalLength) ? get(kOriginalLength) : Json(in_.config.max_positions),
            name_ + "." + kOriginalLength);
  }

  void read_llama3() const {
    take("factor", "model.rotary.scale");
    read_original_length();
    take("low_freq_factor", "model.rotary.low_frequency");
    take("high_freq_factor", "model.rotary.high_frequency");
  }

  void read_yarn() const {
    RotaryConfig& rotary = in_.config.layer.rotary;
    rotary.yarn = true;
    read_original_length();
    const double stretch = static_cast<double>(in_.config.max_positions) / static_cast<double>(rotary.original_length);
    in_.set("model.rotary.scale", get("factor").is_null() ? Json(stretch) : get("factor"), name_ + ".factor");
    for (const std::string key : {"beta_fast", "beta_slow"}) {
      if (number(key) != 0) take(key, "model.rotary." + key);
    }
    // Transformers does not look for it among a layer type's parameters.
    if (!keys_.layer_type.empty() && rope_.value("truncate", Json(true)) != true) refuse("truncate", "true");
    if (rope_.contains("truncate")) take("truncate", "model.rotary.truncate");
    const auto magnitude = [&](const char* key) { return 1 + 0.1 * number(key) * std::log(rotary.scale); };
    if (!get("attention_factor").is_null()) {
      take("attention_factor", "model.rotary.attention_factor");
    } else if (number("mscale") != 0 && number("mscale_all_dim") != 0) {
      in_.set("model.rotary.attention_factor", magnitude("mscale") / magnitude("mscale_all_dim"), name_ + ".mscale");
    }
  }

  const ConfigReader& in_;
  const RotaryKeys& keys_;
  std::string name_;  // of the key that holds them, for messages
  Json rope_;
};

Json rope_scaling(const RotaryConfig& rotary) {
  const bool linear = rotary.original_length == 0;
  Json scaling = {{"rope_type", linear ? "linear" : rotary.yarn ? "yarn" : "llama3"}, {"factor", rotary.scale}};
  if (linear) return scaling;
  scaling[kOriginalLength] = rotary.original_length;
  if (!rotary.yarn) {
    scaling.update({{"low_freq_factor", rotary.low_frequency}, {"high_freq_factor", rotary.high_frequency}});
    return scaling;
  }
  scaling.update({{"beta_fast", rotary.beta_fast}, {"beta_slow", rotary.beta_slow}});
  if (!rotary.truncate) scaling["truncate"] = false;
  if (rotary.attention_factor) scaling["attention_factor"] = *rotary.attention_factor;
  return scaling;
}

bool are_for(const RotaryKeys& keys, const LayerConfig& layer) {
  return keys.layer_type.empty() || keys.layer_type == layer_type(layer);
}

}  // namespace

void read_rope_parameters(const Family& family, const ConfigReader& in) {
  for (const RotaryKeys& keys : family.rotary) {
    ModelConfig one = {.max_positions = in.config.max_positions};
    const ConfigReader for_one = {in.file, in.source, one};
    RopeReader(for_one, keys).read();
    in.config.edit_layers([&](LayerConfig& layer) {
      if (are_for(keys, layer)) layer.rotary = one.layer.rotary;
    });
  }
}

void write_rope_parameters(const Family& family, const Architecture& model, Json& file) {
  for (const RotaryKeys& keys : family.rotary) {
    const auto layer = std::ranges::find_if(
        model.pattern, [&](const LayerConfig& each) { return rule_of(each.position).rotates && are_for(keys, each); });
    if (layer == model.pattern.end()) continue;
    file[keys.theta] = layer->rotary.theta;
    if (!keys.fraction.empty()) file[keys.fraction] = layer->rotary.fraction;
    if (keys.scaled && (layer->rotary.scale != 1 || layer->rotary.yarn))
      file["rope_scaling"] = rope_scaling(layer->rotary);
  }
}

}  // namespace ablate
