#include "ablate/optim/rate_scales.h"

#include <algorithm>
#include <cmath>

#include "ablate/models/initialization.h"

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
    probe_.frozen = select_sites(with_every_part(model), selector, where);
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
    const bool is_tied = selector == "head" && is_language_model(model.task()) && model.config.tie_embeddings;
    reject_at(where, "{}: '{}' has no weights that train; {}", key, selector,
              is_tied ? "name embeddings.token, or set model.tie_embeddings to false" : "remove it");
  }
}

// Weight decay is multiplied by the rate, so it is raised to stay the same at every width, as in the mup package.
void apply_mup(Trained& trained, const Optimizer& optimizer, double growth) {
  if (growth == 1 || !is_hidden_matrix(trained.parameter)) return;
  const double divisor = std::pow(growth, optimizer.mup_exponent(group_of(trained.parameter)).value_or(0));
  trained.lr.whole /= divisor;
  trained.weight_decay.whole *= divisor;
}

std::string scales_in_words(const std::string& what, const NamedNumbers& factors) {
  std::vector<std::string> parts;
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
  if (model.config.mup.base_width > 0 && !optimizer.mup_exponent(ParameterGroup::kHidden)) {
    reject_at(later_of(locations, "model.mup.base_width", "train.optimizer"),
              "μP has no rule for this optimizer; use adamw, lion or muon, or set model.mup.base_width to 0");
  }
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
