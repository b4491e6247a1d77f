#include "ablate/knockout/analysis.h"

#include <nlohmann/json.hpp>

#include "ablate/knockout/attention_scores.h"
#include "ablate/knockout/importance.h"
#include "ablate/knockout/probe.h"
#include "ablate/knockout/pruning.h"
#include "ablate/knockout/render.h"
#include "ablate/model/image_tokens.h"
#include "ablate/model/size.h"

namespace ablate {
namespace {

Json number(double value) { return std::isfinite(value) ? Json(value) : Json(); }
Json interval(double low, double high) { return std::isfinite(low) && std::isfinite(high) ? Json{low, high} : Json(); }

std::vector<std::string> names_of(std::span<const Site> sites) {
  std::vector<std::string> names;
  for (const Site& site : sites) names.push_back(site.name());
  return names;
}

// Adds each effect to its row, with p-values corrected over all the rows.
Json with_effects(Json rows, const std::vector<Effect>& effects) {
  std::vector<std::optional<double>> p_values;
  p_values.reserve(effects.size());
  // A site that changes nothing is still one of those that were looked at.
  for (const Effect& effect : effects) p_values.emplace_back(std::isnan(effect.p) ? 1 : effect.p);
  const auto corrected = benjamini_hochberg(p_values);
  for (size_t i = 0; i < effects.size(); ++i) {
    const Effect& effect = effects[i];
    rows[i].update({{"value", number(effect.value)},
                    {"delta", number(effect.delta)},
                    {"ci", interval(effect.low, effect.high)},
                    {"p", number(effect.p)},
                    {"p_bh", std::isnan(effect.p) ? Json() : number(*corrected[i])}});
  }
  return rows;
}

class Recorder {
 public:
  Recorder(const Subject& subject, const Tokenizer& tokenizer, const Knockout& knockout, const KnockoutData& data,
           const SweepStorage& storage)
      : subject_(subject),
        tokenizer_(tokenizer),
        knockout_(knockout),
        config_(knockout.config),
        data_(data),
        storage_(storage) {}

  Json record(Replacement with) {
    record_ = {{"format", kKnockoutFormat},
               {"analysis", analysis_name(config_.analysis)},
               {"data", data_.scored.name},
               {"examples", data_.scored.split.size()},
               {"precision", dtype_name(subject_.options.compute)}};
    if (knockout_.measures_answers()) state_metric(config_.metric);
    switch (config_.analysis) {
      case Analysis::kSweep: add_sweep(with); break;
      case Analysis::kImportance: add_importance(); break;
      case Analysis::kPruning: add_pruning(); break;
      case Analysis::kHeads: add_heads(); break;
      case Analysis::kAttention: add_attention(); break;
      case Analysis::kProbe: add_probe(); break;
    }
    if (!data_.warning.empty()) record_["caveat"] = data_.warning;
    return record_;
  }

 private:
  void state_metric(const std::string& metric) {
    const Task task =
        config_.analysis == Analysis::kProbe && metric == "accuracy" ? Task::kClassify : subject_.model.task();
    record_.update(
        {{"metric", metric}, {"higher_is_better", higher_is_better(metric, task)}, {"alpha", knockout_.alpha}});
  }

  void state_reference() {
    record_.update({{"reference", data_.reference().name}, {"reference_examples", data_.reference().split.size()}});
  }

  Json site_rows() const {
    Json rows = Json::array();
    for (const Site& site : knockout_.sites) rows.push_back({{"site", site.name()}});
    return rows;
  }

  void add_sweep(Replacement with) {
    SweepRequest request{{}, config_.metric, with, knockout_.positions, config_.seed, knockout_.alpha};
    const bool together = !config_.sites.empty();
    if (together) request.trials = {knockout_.sites};
    for (size_t i = 0; i < knockout_.sites.size() && !together; ++i) request.trials.push_back({knockout_.sites[i]});
    const std::vector<Effect> effects = sweep(subject_, data_, request, storage_);

    record_.update(
        {{"with", replacement_name(with)}, {"positions", knockout_.positions.text()}, {"reference", nullptr}});
    if (reads_reference(with)) state_reference();
    if (with == Replacement::kResample) record_["seed"] = config_.seed;
    if (with == Replacement::kPaired) record_["reference"] = strf("the column '{}'", config_.paired);
    record_["baseline"] = number(effects.front().baseline);
    const Json group = {{"site", join(config_.sites, ",")}, {"members", names_of(knockout_.sites)}};
    record_["sites"] = with_effects(together ? Json::array({group}) : site_rows(), effects);
  }

  void add_importance() {
    Json& rows = record_["sites"] = site_rows();
    const std::vector<Importance> found =
        importance(subject_, data_.scored, knockout_.sites, config_.metric, knockout_.alpha);
    for (size_t i = 0; i < found.size(); ++i) {
      const Interval ci = found[i].size.ci.value_or(Interval{NAN, NAN});
      rows[i].update({{"importance", number(found[i].size.delta.value_or(NAN))},
                      {"ci", interval(ci.low, ci.high)},
                      {"normalized", number(found[i].normalized)}});
    }
  }

  void add_pruning() {
    const PruningCurve curve = pruning_curve(subject_, data_, knockout_, storage_);
    const std::span ranking(curve.ranking);
    Json rows = Json::array();
    std::vector<Effect> effects;
    for (const PruningPoint& point : curve.points) {
      rows.push_back({{"pruned", point.count},
                      {"parameters_if_removed",
                       parameter_count(subject_.model.without({ranking.begin(), ranking.begin() + point.count}))}});
      effects.push_back(point.ranked);
    }
    rows = with_effects(rows, effects);
    for (size_t i = 0; i < rows.size() && config_.orders > 0; ++i) {
      const std::vector<double>& values = curve.points[i].random;
      const std::optional<double> mean = summarize(values).mean;
      rows[i].update({{"random_mean", number(mean.value_or(NAN))},
                      {"random", mean ? interval(std::ranges::min(values), std::ranges::max(values)) : Json()}});
    }
    record_["with"] = replacement_name(Replacement::kZero);
    state_reference();
    record_.update({{"seed", config_.seed},
                    {"orders", config_.orders},
                    {"baseline", number(effects.front().baseline)},
                    {"curve", rows},
                    {"ranking", names_of(ranking)},
                    {"removed", names_of(ranking.first(pruned_count(knockout_)))}});
  }

  void add_heads() {
    record_["seed"] = config_.seed;
    Json& rows = record_["sites"] = site_rows();
    const Split repeated = repeated_random_tokens(subject_.model, tokenizer_, config_.seed);
    const std::vector<HeadScores> found = head_scores(subject_, data_.scored.split, repeated, knockout_.sites);
    for (size_t i = 0; i < found.size(); ++i) {
      const HeadScores& head = found[i];
      rows[i].update({{"entropy", number(head.entropy)},
                      {"distance", number(head.distance)},
                      {"previous_token", number(head.previous_token)},
                      {"first_token", number(head.first_token)},
                      {"special_tokens", number(head.special_tokens)},
                      {"induction", number(head.induction)}});
    }
  }

  void add_attention() {
    const Split example = data_.scored.subset({config_.example - 1}, "").split;
    record_["example"] = config_.example;
    for (int64_t i = 0; i < example.length(0); ++i) {
      record_["tokens"].push_back(example.images.empty() ? std::string(tokenizer_.token(example.ids[i]))
                                                         : image_token_name(subject_.model, i));
    }
    Json& rows = record_["sites"] = site_rows();
    const std::vector<HostArray> maps = attention_maps(subject_, example, knockout_.sites);
    const size_t length = example.ids.size();
    for (size_t i = 0; i < maps.size(); ++i) {
      for (size_t query = 0; query < length; ++query) {
        Json& weights = rows[i]["weights"].emplace_back();
        for (const float weight : maps[i].values<float>().subspan(query * length, length))
          weights.push_back(number(std::round(weight * 1e6) / 1e6));
      }
    }
  }

  void add_probe() {
    const std::vector<Effect> effects = probe_stages(subject_, data_, config_.seed, knockout_.alpha);
    Json rows = Json::array();
    for (size_t stage = 0; stage < effects.size(); ++stage) {
      const Site site =
          stage == 0 ? Site{SiteKind::kEmbeddings} : Site{SiteKind::kLayer, subject_.model.layers[stage - 1].number};
      rows.push_back({{"site", site.name()}, {"control", number(effects[stage].baseline)}});
    }
    state_metric(probe_metric(subject_.model.task()));
    state_reference();
    record_.update({{"seed", config_.seed}, {"sites", with_effects(rows, effects)}});
  }

  const Subject& subject_;
  const Tokenizer& tokenizer_;
  const Knockout& knockout_;
  const KnockoutConfig& config_;
  const KnockoutData& data_;
  const SweepStorage& storage_;
  Json record_;
};

}  // namespace

Json run_knockout(const Subject& subject, const Tokenizer& tokenizer, const Knockout& knockout, Replacement with,
                  const KnockoutData& data, const SweepStorage& storage) {
  return Recorder(subject, tokenizer, knockout, data, storage).record(with);
}

Json average_seeds(const Json& records) {
  Json average = records.front();
  average.erase("caveat");  // it is about intervals over examples
  std::vector<Effect> effects;
  for (size_t site = 0; site < average.at("sites").size(); ++site) {
    PairedSums sums;
    for (const Json& record : records)
      sums.add(number_in(record.at("baseline")), number_in(record.at("sites").at(site).at("delta")), 1);
    effects.push_back(sums.effect(average.at("alpha"), kRounding * std::abs(sums.baseline / sums.items)));
  }
  average.update({{"seeds", records.size()},
                  {"baseline", number(effects.at(0).baseline)},
                  {"sites", with_effects(average["sites"], effects)}});
  return average;
}

std::vector<Site> pruned_sites(const Architecture& model, const Json& record) {
  std::vector<Site> sites;
  for (const Json& name : record.at("removed"))
    sites.push_back(select_sites(model, name, {"the pruning result"}).front());
  return sites;
}

}  // namespace ablate
