#include <nlohmann/json.hpp>

#include "ablate/models/families/families.h"
#include "ablate/models/pretrained/config_reader.h"

namespace ablate {

void add_experts(Family& family, const ConfigKey& count, const ExpertNames& names) {
  family.set_key(count);
  const auto need_experts = [key = count.theirs](const ConfigReader& in) {
    if (in.config.layer.experts.count == 0) in.refuse(key, "at least 1");
  };
  family.rules.push_back({need_experts, [](const Architecture&, Json&) {}});

  std::erase_if(family.tensors, [](const TensorName& tensor) { return tensor.ours.starts_with("layers.#.ffn."); });
  const std::string block = ".layers.#." + names.block;
  family.set_tensor({"layers.#.ffn.router", block + ".gate"});
  const auto add = [&](const std::string& ours, const std::string& apart, TensorName stacked) {
    family.set_tensor({"layers.#.ffn.experts.#." + ours, block + ".experts.#." + apart});
    stacked.ours = "layers.#.ffn.experts.#." + ours + ".weight";
    stacked.theirs = block + ".experts." + stacked.theirs;
    family.tensors.push_back(stacked);
  };
  add("gate", names.gate, {.theirs = "gate_up_proj", .part = 0, .parts = 2});
  add("up", names.up, {.theirs = "gate_up_proj", .part = 1, .parts = 2});
  add("down", names.down, {.theirs = "down_proj"});
}

Family mixtral_family() {
  Family family = renamed(mistral_family(), "mixtral", "Mixtral", "mistralai/Mixtral-8x7B-v0.1");
  family.only = R"({"partial_rotary_factor": 1, "is_causal": true, "router_jitter_noise": 0})";
  family.rotary.front().usual_theta = 1e6;
  family.set_key({"rms_norm_eps", "model.norm_epsilon", "1e-5"});
  family.set_key({"sliding_window", "model.window", "null"});
  family.set_key({"num_experts_per_tok", "model.experts.active", "2"});
  family.set_key({"router_aux_loss_coef", "model.experts.router_aux_loss_coef", "0.001"});
  add_experts(family, {"num_local_experts", "model.experts.count", "8", "num_experts"},
              {"block_sparse_moe", "w1", "w3", "w2"});
  family.renames = {{".mlp.", ".block_sparse_moe."}};
  return family;
}

}  // namespace ablate
