#include "ablate/knockout/pruning.h"

#include <algorithm>

#include "ablate/knockout/importance.h"
#include "ablate/model/size.h"
#include "ablate/model/stored_model.h"

namespace ablate {
namespace {

Trial first_of(const std::vector<Site>& sites, const std::vector<int64_t>& order, int64_t count) {
  Trial trial;
  for (int64_t i = 0; i < count; ++i) trial.push_back(sites[order[i]]);
  std::ranges::sort(trial);
  return trial;
}

}  // namespace

int64_t pruned_count(const Knockout& knockout) {
  const double share = knockout.config.prune;
  return share == 0 ? 0 : std::max<int64_t>(1, std::llround(share * static_cast<double>(knockout.sites.size())));
}

PruningCurve pruning_curve(const LoadedModel& loaded, const KnockoutData& data, const Knockout& knockout,
                           const SweepStorage& storage) {
  const KnockoutConfig& config = knockout.config;
  const std::vector<Site>& sites = knockout.sites;
  const int64_t total = std::ssize(sites);
  const std::string ranked_by = config.metric == "logit_difference" ? config.metric : "loss";
  const std::vector<Importance> found = importance(loaded, data.reference(), sites, ranked_by, knockout.alpha);
  if (!loaded.is_dry_run() &&
      std::ranges::any_of(found, [](const Importance& site) { return std::isnan(site.normalized); }))
    fail("the model's gradients on {} are not finite, so its sites cannot be ranked", data.reference().name);
  std::vector<std::vector<int64_t>> orders = {axis_range(0, total)};
  std::ranges::stable_sort(orders[0], {}, [&](int64_t i) { return found[i].normalized; });
  for (int64_t i = 0; i < config.orders; ++i)
    orders.push_back(Random(config.seed).at("orders").at(i).permutation(total));

  std::set<int64_t> counts = {pruned_count(knockout)};
  for (int64_t step = 1; step <= config.steps; ++step)
    counts.insert((2 * step * total + config.steps) / (2 * config.steps));
  counts.erase(0);
  // Orders that have come to the same sites, as all do at the end, share a trial.
  SweepRequest request{.metric = config.metric, .alpha = knockout.alpha};
  std::vector<size_t> trial_of;
  for (const int64_t count : counts) {
    const auto earlier = std::ssize(request.trials);
    for (const std::vector<int64_t>& order : orders) {
      Trial trial = first_of(sites, order, count);
      trial_of.push_back(std::find(request.trials.begin() + earlier, request.trials.end(), trial) -
                         request.trials.begin());
      if (trial_of.back() == request.trials.size()) request.trials.push_back(std::move(trial));
    }
  }
  const std::vector<Effect> effects = sweep(loaded, data, request, storage);

  const double baseline = effects.front().baseline;
  PruningCurve curve{.points = {{0, {baseline, baseline, 0}, std::vector(config.orders, baseline)}}};
  for (const int64_t i : orders[0]) curve.ranking.push_back(sites[i]);
  auto next = trial_of.begin();
  for (const int64_t count : counts) {
    PruningPoint& point = curve.points.emplace_back(count, effects[*next++]);
    for (int64_t i = 0; i < config.orders; ++i) point.random.push_back(effects[*next++].value);
  }
  return curve;
}

void save_pruned(Store& store, const std::string& prefix, const LoadedModel& loaded, const std::vector<Site>& removed,
                 const Tokenizer& tokenizer, const std::string& family) {
  const Architecture smaller = loaded.model.without(removed);
  HostArrays weights;
  for (const Parameter& parameter : parameters_of(smaller)) {
    const std::optional<HostArray> value = transfer(parameter, loaded.tensors);
    if (!value) fail("the model has no trained tensor '{}' to export", parameter.name);
    weights[parameter.name] = *value;
  }
  save_model(store, prefix, smaller, weights, tokenizer, family);
}

}  // namespace ablate
