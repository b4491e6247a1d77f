#include "ablate/models/size.h"

#include <algorithm>
#include <cmath>

#include "ablate/models/network.h"

namespace ablate {
namespace {

// 1 for a parameter of no expert. Layers that share their experts may each pick others.
double share_in_use(const Architecture& model, const Parameter& parameter) {
  if (parameter.name.find(".ffn.experts.") == std::string::npos) return 1;
  double share = 0;
  for (const Layer& layer : model.layers) {
    if (layer.experts.empty() || (layer.number != parameter.layer && !layer.sharing.ffn)) continue;
    share += static_cast<double>(layer.active_experts()) / static_cast<double>(layer.experts.size());
  }
  return std::min(share, 1.0);
}

}  // namespace

std::vector<Parameter> parameters_of(const Architecture& model) {
  const std::unique_ptr<Network> network = make_network(model, {});
  std::vector<Parameter> parameters;
  for (auto& [parameter, tensor] : network->parameters(network->logits())) parameters.push_back(std::move(parameter));
  return parameters;
}

int64_t parameter_count(const Architecture& model) {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_of(model)) total += parameter.is_statistic() ? 0 : parameter.count();
  return total;
}

int64_t active_parameter_count(const Architecture& model) {
  double total = 0;
  for (const Parameter& parameter : parameters_of(model)) {
    if (!parameter.is_statistic()) total += static_cast<double>(parameter.count()) * share_in_use(model, parameter);
  }
  return std::llround(total);
}

int64_t trainable_count(const Architecture& model) {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_of(model)) total += trainable_part(model, parameter).count;
  return total;
}

std::vector<std::string> tracked_statistics(const Architecture& model) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters_of(model)) {
    if (parameter.is_statistic() && !is_frozen(model, parameter.name)) names.push_back(parameter.name);
  }
  return names;
}

double forward_flops(const Architecture& model, int64_t length) {
  Computation forward;
  forward.output("logits", make_network(model, {1, length}, {.forms = Forms::counted()})->logits());
  return forward.flops();
}

int64_t ffn_width_matching(const Architecture& model, const ModelMeasure& measure, double target) {
  const auto count_at = [&](int64_t width) {
    ModelConfig config = model.config;
    config.edit_layers([&](LayerConfig& layer) { layer.ffn_width = width; });
    return measure(Architecture(config, model.task_spec, {}));
  };
  // The count is linear in the width, once the FFN is wide enough for the neurons that selectors name.
  int64_t narrowest = 1;
  for (const auto* sites : {&model.removed, &model.frozen}) {
    for (const Site& site : *sites) {
      if (site.kind == SiteKind::kNeurons) narrowest = std::max(narrowest, site.last + 1);
    }
  }
  const int64_t wide = std::max(narrowest, model.most(&LayerConfig::ffn_width)) + 1;
  const double slope = count_at(wide + 1) - count_at(wide);
  if (slope == 0) return 0;
  return std::max<int64_t>(narrowest, wide + std::llround((target - count_at(wide)) / slope));
}

}  // namespace ablate
