#include "ablate/report/tables/column_names.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "ablate/base/error.h"
#include "ablate/report/prose.h"

namespace ablate {
namespace {

std::string count_text(double count) { return count > 0 ? human_count(count) : ""; }

constexpr auto kCosts = std::to_array<Cost>(
    {{"parameters", [](const VariantOutcome&) { return std::string("params"); },
      [](const Comparison& in, size_t i) { return count_text(static_cast<double>(in.study.variants[i].parameters)); }},
     {"trainable", [](const VariantOutcome&) { return std::string("trainable"); },
      [](const Comparison& in, size_t i) {
        const VariantOutcome& variant = in.study.variants[i];
        return variant.parameters > 0 ? human_count(static_cast<double>(variant.trainable)) : "";
      }},
     {"flops", [](const VariantOutcome&) { return std::string("FLOPs"); },
      [](const Comparison& in, size_t i) { return count_text(in.study.variants[i].flops); }},
     {"training_tokens", [](const VariantOutcome& baseline) { return strf("train {}", baseline.training.unit()); },
      [](const Comparison& in, size_t i) { return count_text(in.variants[i].training.amount()); }},
     {"training_flops", [](const VariantOutcome&) { return std::string("train FLOPs"); },
      [](const Comparison& in, size_t i) { return count_text(in.variants[i].training.flops); }},
     {"lr", [](const VariantOutcome& baseline) { return std::string(baseline.tuned ? "tuned rate" : "learning rate"); },
      [](const Comparison& in, size_t i) {
        const std::optional<double> rate = in.study.variants[i].lr;
        return rate ? strf("{:g}", *rate) : "";
      }}});

constexpr std::array kPartsOfAMetric = {"mean", "sd", "delta", "delta_ci", "ci", "p", "p_holm", "verdict"};

ColumnNames bare_names() {
  ColumnNames names = {"variant", "changes"};
  for (const Cost& cost : kCosts) names.emplace_back(cost.name);
  names.emplace_back("seeds");
  names.insert(names.end(), kPartsOfAMetric.begin(), kPartsOfAMetric.end());
  names.insert(names.end(), {"step", "settings"});
  return names;
}

// With settings, the whole study has only the further metrics that all of them have.
bool has_further_metric(const StudyOutcome& study, const std::string& name) {
  return std::ranges::all_of(settings_or_whole(study), [&](const StudyOutcome* each) {
    return std::ranges::count(each->also, name, &FurtherMetric::name) > 0;
  });
}

ColumnNames names_of_results(const StudyOutcome& study) {
  ColumnNames names = {study.metric};
  for (const FurtherMetric& metric : settings_or_whole(study).front()->also) {
    if (has_further_metric(study, metric.name)) names.push_back(metric.name);
  }
  for (const StudyOutcome& setting : study.settings) names.push_back(setting.setting);
  return names;
}

bool is_column(const StudyOutcome& study, const std::string& name) {
  if (std::ranges::count(bare_names(), name) + std::ranges::count(names_of_results(study), name) > 0) return true;
  const size_t dot = name.rfind('.');
  return dot != std::string::npos && has_further_metric(study, name.substr(0, dot)) &&
         std::ranges::count(kPartsOfAMetric, name.substr(dot + 1)) > 0;
}

std::string standard_name(const StudyOutcome& study, const std::string& name) {
  static const std::map<std::string, std::string> kSpellings = {{"name", "variant"},
                                                                {"params", "parameters"},
                                                                {"interval", "ci"},
                                                                {"tokens", "training_tokens"},
                                                                {"average", "mean"}};
  if (is_column(study, name)) return name;
  const std::string lower = lowercase(name);
  if (lower == "metric" || std::ranges::count(study.settings, name, &StudyOutcome::metric) > 0) return study.metric;
  return kSpellings.contains(lower) ? kSpellings.at(lower) : lower;
}

std::set<std::string> different_texts(const Comparison& comparison, const std::string& cost) {
  std::set<std::string> texts;
  for (size_t i = 0; i < comparison.variants.size(); ++i) texts.insert(find_cost(cost)->text(comparison, i));
  return texts;
}

// An average of sizes would describe no model.
void drop_unrecorded(const Comparison& comparison, ColumnNames& costs) {
  std::erase_if(costs, [&](const std::string& name) {
    return find_cost(name) != nullptr &&
           (!comparison.settings.empty() || different_texts(comparison, name) == std::set<std::string>{""});
  });
}

bool seeds_vary(const Comparison& comparison) {
  for (size_t i = 0; i < comparison.variants.size(); ++i) {
    const int64_t counted = comparison.variants[i].counted;
    if (counted < std::ssize(comparison.study.variants[i].runs) || counted != comparison.variants.front().counted)
      return true;
  }
  return comparison.study.design.min_seeds > 0;
}

// The result and what precedes it.
ColumnNames leading_columns(const Comparison& comparison, ColumnNames names) {
  drop_unrecorded(comparison, names);
  if (seeds_vary(comparison) && std::ranges::count(names, "seeds") == 0) names.emplace_back("seeds");
  if (!comparison.settings.empty()) names.emplace_back("settings");
  if (comparison.unit == AverageUnit::kMetric) names.push_back(comparison.study.metric);
  return names;
}

}  // namespace

const Cost* find_cost(const std::string& name) {
  const auto* const found = std::ranges::find(kCosts, name, &Cost::name);
  return found == kCosts.end() ? nullptr : found;
}

std::optional<std::string> fault_of_column(const StudyOutcome& study, const std::string& name) {
  if (is_column(study, standard_name(study, name))) return std::nullopt;
  ColumnNames known = names_of_results(study);
  std::ranges::move(bare_names(), std::back_inserter(known));
  const std::string hint = suggest(name, known);
  return strf("the table has no column '{}'; {}{}", name, hint,
              hint.ends_with('?') ? "" : ". Another metric must first be in compare.also");
}

ColumnNames standard_names(const StudyOutcome& study, ColumnNames names) {
  for (std::string& name : names) {
    if (const std::optional<std::string> fault = fault_of_column(study, name)) reject("{}", *fault);
    name = standard_name(study, name);
  }
  return names;
}

ColumnSource source_of(const Comparison& comparison, const std::string& name) {
  if (const Comparison* of_metric = comparison.of_metric(name)) return {of_metric, "result"};
  if (std::ranges::count(bare_names(), name) > 0) return {&comparison, name};
  for (const Comparison& setting : comparison.settings) {
    if (setting.study.setting == name) return {&setting, "setting"};
  }
  const size_t dot = name.rfind('.');
  const Comparison* further = comparison.of_metric(name.substr(0, dot));
  if (further == nullptr) reject("the table has no column '{}'", name);
  return {further, name.substr(dot + 1), name.substr(0, dot + 1)};
}

ColumnNames chosen_columns(const StudyOutcome& study) {
  ColumnNames names = study.design.columns;
  std::erase_if(names, [&](const std::string& name) { return fault_of_column(study, name).has_value(); });
  return names;
}

ColumnNames usual_columns(const Comparison& comparison, ColumnNames costs) {
  ColumnNames names = leading_columns(comparison, std::move(costs));
  if (comparison.variants.size() > 1) names.insert(names.end(), {"delta", "ci", "p_holm", "verdict"});
  return names;
}

std::string fold_shared_costs(const Comparison& comparison, ColumnNames& costs) {
  drop_unrecorded(comparison, costs);
  if (comparison.variants.size() == 1) return "";
  const VariantOutcome& baseline = comparison.study.variants.front();
  const auto fold = [&](const std::string& name, const std::string& unit, std::vector<std::string>& shared) {
    const std::set<std::string> texts = different_texts(comparison, name);
    if (texts.size() == 1 && std::erase(costs, name) > 0) shared.push_back(*texts.begin() + unit);
  };
  std::vector<std::string> sizes;
  std::vector<std::string> amounts;
  std::vector<std::string> rates;
  fold("parameters", " parameters", sizes);
  fold("flops", " FLOPs an example", amounts);
  fold("training_tokens", strf(" training {} a run", baseline.training.unit()), amounts);
  fold("training_flops", " training FLOPs a run", amounts);
  fold("lr", baseline.tuned ? ", tuned for each variant" : "", rates);
  std::vector<std::string> sentences;
  if (!sizes.empty()) sentences.push_back(strf("Every variant has {}.", sizes.front()));
  if (!amounts.empty()) sentences.push_back(strf("Every variant takes {}.", list_of(amounts)));
  if (!rates.empty()) sentences.push_back(strf("The learning rate is {}.", rates.front()));
  return join(sentences, " ");
}

std::vector<ColumnNames> paper_columns(const Comparison& comparison) {
  const auto choice = [&](ColumnNames costs, const ColumnNames& test) {
    fold_shared_costs(comparison, costs);
    ColumnNames names = leading_columns(comparison, costs);
    if (comparison.variants.size() > 1) names.insert(names.end(), test.begin(), test.end());
    if (std::ranges::any_of(comparison.pairs, &PairComparison::is_step)) names.emplace_back("step");
    for (const Comparison* further : featured_metrics(comparison)) names.push_back(further->study.metric);
    return names;
  };
  std::vector<ColumnNames> choices = {choice({"parameters", "training_flops"}, {"delta", "ci", "verdict"}),
                                      choice({"parameters", "training_flops"}, {"delta", "ci"}),
                                      choice({"parameters", "training_flops"}, {"delta_ci"}),
                                      choice({"parameters"}, {"delta_ci"})};
  if (!featured_metrics(comparison).empty()) choices.push_back(choice({}, {"delta_ci"}));
  if (!comparison.settings.empty() && comparison.variants.size() > 1) {
    choices.push_back(choice({}, {"delta_ci"}));
    std::erase(choices.back(), comparison.study.metric);
  }
  return choices;
}

}  // namespace ablate
