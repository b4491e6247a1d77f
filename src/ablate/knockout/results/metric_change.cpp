#include "ablate/knockout/results/metric_change.h"

#include "ablate/knockout/loaded_model.h"
#include "ablate/knockout/metric_accumulator.h"

namespace ablate {

ResultMetric ResultMetric::of(const AnalysisInput& input) {
  const std::string& metric = input.knockout.config.metric;
  return {metric, ablate::higher_is_better(metric, input.loaded.model.task()), input.knockout.alpha};
}

void ResultMetric::describe(ResultRecord& record) {
  record.add("metric", name);
  record.add("higher_is_better", higher_is_better);
  record.add("alpha", alpha);
}

std::string ResultMetric::statistics(bool over_seeds) const {
  return strf("Intervals are {:g}%, paired over {}; p_bh is corrected by Benjamini–Hochberg", level(),
              over_seeds ? "seeds" : "examples");
}

void MetricChange::describe(ResultRecord& record) {
  record.add("value", value, Shown::kValue);
  record.add("delta", delta, Shown::kChange);
  record.add("ci", ci);
  record.add("p", p, Shown::kP);
  record.add("p_bh", p_bh, Shown::kP);
}

std::vector<MetricChange> changes_of(const std::vector<Effect>& effects) {
  std::vector<std::optional<double>> p_values;
  p_values.reserve(effects.size());
  // A site that changes nothing is still one of those that were looked at.
  for (const Effect& effect : effects) p_values.emplace_back(std::isnan(effect.p) ? 1 : effect.p);
  const auto corrected = benjamini_hochberg(p_values);
  std::vector<MetricChange> changes;
  for (size_t i = 0; i < effects.size(); ++i) {
    const Effect& effect = effects[i];
    changes.push_back(
        {effect.value, effect.delta, {effect.low, effect.high}, effect.p, std::isnan(effect.p) ? NAN : *corrected[i]});
  }
  return changes;
}

SeedChanges average_changes(const std::vector<SeedChanges>& seeds, double alpha) {
  std::vector<Effect> effects;
  for (size_t i = 0; i < seeds.front().changes.size(); ++i) {
    PairedSums sums;
    for (const SeedChanges& seed : seeds) sums.add(seed.baseline, seed.changes.at(i).delta, 1);
    effects.push_back(sums.effect(alpha, kRounding * std::abs(sums.baseline / sums.items)));
  }
  return {effects.at(0).baseline, changes_of(effects)};
}

double add_stage_tick(Chart& chart, const std::string& site) {
  const auto stage = static_cast<double>(chart.x_ticks.size());
  chart.x_ticks.emplace_back(stage, site.starts_with("layers.") ? site.substr(site.find('.') + 1) : "emb.");
  return stage;
}

}  // namespace ablate
