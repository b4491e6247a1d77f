#include "ablate/optim/rate_scales.h"

#include <algorithm>
#include <cmath>

#include "ablate/models/initialization.h"
#include "ablate/models/layer_links.h"

namespace ablate {
namespace {

constexpr const char* kLrScaleKey = "train.lr_scale";
constexpr const char* kDecayScaleKey = "train.weight_decay_scale";

// So that a baseline's selector may name what a variant removes or freezes.
Architecture with_every_part(const Architecture& model) {
  ModelConfig config = model.config;
  config.remove.clear();
  config.freeze.clear();
  return {config, model.task_spec, {}};
}

// The parts of the parameters that a selector covers.
class Coverage {
 public:
  Coverage(const Architecture& model, const std::string& selector, const Location& where = {}) : probe_(model) {
    probe_.frozen = with_shared_sites(model, select_sites(with_every_part(model), selector, where));
  }

  bool reaches(const Parameter& parameter) const { return trainable_part(probe_, parameter).count < parameter.count(); }

  void multiply(RateScale& scale, const Parameter& parameter, double factor) const {
    Trainable rest = trainable_part(probe_, parameter);
    if (rest.count == 0) {
      scale.whole *= factor;
    } else if (!rest.mask.empty()) {
      for (float& entry : rest.mask) entry = entry == 0 ? static_cast<float>(factor) : 1;
      scale.along_axes.emplace_back(rest.axis, std::move(rest.mask));
    }
  }

 private:
  Architecture probe_;
};

bool changes_any(const Coverage& coverage, const std::vector<Trained>& trained, bool of_decay) {
  return std::ranges::any_of(trained, [&](const Trained& each) {
    return (!of_decay || each.parameter.decays()) && coverage.reaches(each.parameter);
  });
}

// For a selector that reaches nothing that trains.
std::string advice_on(const std::string& selector, const std::string& key, const Architecture& model) {
  if (selector == "head" && is_language_model(model.task()) && model.config.tie_embeddings)
    return "name embeddings.token, or set model.tie_embeddings to false";
  if (!model.config.lora.is_on()) return "remove it";
  return strf("LoRA freezes them, so add it to model.lora.modules_to_save, or set {}.{} to 1 where LoRA is on", key,
              selector);
}

void check_selectors(const NamedNumbers& factors, const std::string& key, const Architecture& model,
                     const KeyLocations& locations) {
  if (factors.empty()) return;
  const Architecture whole = with_every_part(model);
  const std::vector<Trained> trained = trained_parameters(whole);
  for (const auto& [selector, factor] : factors) {
    const Location where = locations.of(strf("{}.{}", key, selector));
    const Coverage coverage(whole, selector, where);
    if (factor == 1 || changes_any(coverage, trained, key == kDecayScaleKey)) continue;
    if (changes_any(coverage, trained, false))
      reject_at(where, "{}: '{}' has only biases and norms, which never decay; remove it", key, selector);
    reject_at(where, "{}: '{}' has no weights that train; {}", key, selector, advice_on(selector, key, model));
  }
}

void check_mup(const Architecture& model, const Optimizer& optimizer, const KeyLocations& locations) {
  if (model.config.mup.base_width == 0) return;
  const Location where = later_of(locations, "model.mup.base_width", "train.optimizer");
  const std::optional<double> exponent = optimizer.mup_exponent(ParameterGroup::kHidden, true);
  if (!exponent)
    reject_at(where, "μP has no rule for this optimizer; use adamw, lion or muon, or set model.mup.base_width to 0");
  if (exponent == optimizer.mup_exponent(ParameterGroup::kHidden, false)) return;
  for (const Trained& each : trained_parameters(model)) {
    const Units& rows = each.parameter.axes.front();
    if (!is_hidden_matrix(each.parameter) || rows.kind != Units::Kind::kHeads || rows.size > 1) continue;
    reject_at(where,
              "{} has a row for each head, so its rate under μP depends on whether a wider model has more heads or "
              "larger ones; set train.muon.adjust_lr_fn to spectral_unclamped, which suits both",
              each.parameter.name);
  }
}

// Weight decay is multiplied by the rate, so it is raised to stay the same at every width, as in the mup package.
void apply_mup(Trained& trained, const Optimizer& optimizer, double growth) {
  if (growth == 1 || !is_hidden_matrix(trained.parameter)) return;
  // A router has a row for each expert.
  const bool rows_grow = trained.parameter.axes.front().kind != Units::Kind::kExperts;
  const double divisor = std::pow(growth, optimizer.mup_exponent(group_of(trained.parameter), rows_grow).value_or(0));
  trained.lr.whole /= divisor;
  trained.weight_decay.whole *= divisor;
}

std::string scales_in_words(const std::string& what, const NamedNumbers& factors) {
  std::vector<std::string> parts;
  parts.reserve(factors.size());
  for (const auto& [selector, factor] : factors) parts.push_back(strf("by {} for {}", factor, selector));
  return parts.empty() ? "" : strf("The {} is multiplied {}.", what, join(parts, " and "));
}

}  // namespace

void RateScales::describe(Fields& fields) {
  const std::string type = "a mapping from selector to number, or none";
  fields
      .add(kLrScaleKey, named_numbers(kLrScaleKey, lr, type),
           "factors on train.lr for some parts, as in `{embeddings: 10}`; where they overlap, they multiply")
      .methods = [this] { return scales_in_words("learning rate", lr); };
  fields.add(kDecayScaleKey, named_numbers(kDecayScaleKey, weight_decay, type), "likewise, on train.weight_decay")
      .methods = [this] { return scales_in_words("weight decay", weight_decay); };
}

void RateScales::check(const Architecture& model, const Optimizer& optimizer, const KeyLocations& locations) const {
  check_selectors(lr, kLrScaleKey, model, locations);
  check_selectors(weight_decay, kDecayScaleKey, model, locations);
  check_mup(model, optimizer, locations);
}

RateScales RateScales::effective(const Architecture& model) const {
  if (lr.empty() && weight_decay.empty()) return {};
  const std::vector<Trained> trained = trained_parameters(model);
  const auto kept = [&](NamedNumbers factors, bool of_decay) {
    std::erase_if(factors, [&](const auto& entry) {
      return entry.second == 1 || !changes_any({model, entry.first}, trained, of_decay);
    });
    return factors;
  };
  return {kept(lr, false), kept(weight_decay, true)};
}

std::vector<Trained> trained_parameters(const Architecture& model, const Optimizer& optimizer,
                                        const RateScales& scales) {
  std::vector<Trained> trained = trained_parameters(model);
  const auto apply = [&](const NamedNumbers& factors, RateScale Trained::* scale) {
    for (const auto& [selector, factor] : factors) {
      const Coverage coverage(model, selector);
      for (Trained& each : trained) coverage.multiply(each.*scale, each.parameter, factor);
    }
  };
  apply(scales.lr, &Trained::lr);
  apply(scales.weight_decay, &Trained::weight_decay);
  for (Trained& each : trained) apply_mup(each, optimizer, model.config.width_growth());
  return trained;
}

}  // namespace ablate
