#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "ablate/base/csv.h"
#include "ablate/base/error.h"
#include "ablate/base/json.h"
#include "ablate/report/caveats.h"
#include "ablate/report/format.h"
#include "ablate/report/prose.h"
#include "ablate/report/render.h"

namespace ablate {
namespace {

constexpr int kResultsFormat = 1;

template <class Read>
Json for_each_run(const VariantOutcome& variant, const Read& read) {
  Json list = Json::array();
  for (const RunOutcome& run : variant.runs) list.push_back(read(run));
  return list;
}

// Each metric that any run has, with one value a seed.
Json metrics_json(const VariantOutcome& variant) {
  std::map<std::string, std::vector<Json>> metrics;
  for (size_t i = 0; i < variant.runs.size(); ++i) {
    for (const auto& [name, value] : variant.runs[i].metrics) {
      metrics.try_emplace(name, variant.runs.size()).first->second[i] = or_null(value);
    }
  }
  return metrics;
}

std::optional<double> if_known(double amount) { return amount > 0 ? std::optional(amount) : std::nullopt; }

Json variant_json(const VariantOutcome& variant, const VariantComparison& row) {
  const PairedTest& test = row.test;
  return {
      {"name", variant.name},
      {"parameters", variant.parameters},
      {"seeds", for_each_run(variant, [](const RunOutcome& run) { return run.seed; })},
      {"values", for_each_run(variant, [](const RunOutcome& run) { return or_null(run.value); })},
      {"states", for_each_run(variant, [](const RunOutcome& run) { return run_state_name(run.state); })},
      {"mean", or_null(row.summary.mean)},
      {"sd", or_null(row.summary.sd)},
      {"delta", or_null(test.delta)},
      {"ci", test.ci ? Json::array({test.ci->low, test.ci->high}) : Json()},
      {"p", or_null(test.p)},
      {"p_holm", or_null(row.p_holm)},
      {"p_equivalent", or_null(row.p_equivalent)},
      {"p_equivalent_holm", or_null(row.p_equivalent_holm)},
      {"verdict", row.verdict ? Json(verdict_name(*row.verdict)) : Json()},
      {"reason", row.reason.empty() ? Json() : Json(row.reason)},
      {"seeds_needed", or_null(row.seeds_needed)},
      {"counted", row.counted},
      {"pairs", row.verdict ? Json(test.pairs) : Json()},
      {"changes", variant.changes},
      {"trainable", variant.trainable},
      {"flops", variant.flops},
      {"parameter_gap", or_null(variant.parameter_gap)},
      {"lr", or_null(variant.lr)},
      {"tuned", variant.tuned},
      {"tuned_keys", variant.tuned_keys},
      {"training_examples", or_null(if_known(row.training.examples))},
      {"training_tokens", or_null(if_known(row.training.tokens))},
      {"training_flops", or_null(if_known(row.training.flops))},
      {"constant_answer", or_null(variant.constant_answer)},
      {"seeds_no_better_than_constant", row.constant_seeds},
      {"metrics", metrics_json(variant)},
  };
}

// Of each variant, only what depends on the metric.
Json further_json(const Comparison& further) {
  const StudyOutcome& study = further.study;
  Json variants = Json::array();
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const Json whole = variant_json(study.variants[i], further.variants[i]);
    Json& part = variants.emplace_back();
    for (const char* key :
         {"name", "seeds", "values", "states", "mean", "sd", "delta", "ci", "p", "p_holm", "verdict", "reason",
          "seeds_needed", "counted", "pairs", "constant_answer", "seeds_no_better_than_constant"})
      part[key] = whole.at(key);
  }
  return {{"metric", study.metric},
          {"higher_is_better", study.higher_is_better},
          {"variants", variants},
          {"notes", describe_further(further)}};
}

std::string number_cell(std::optional<double> value) { return value ? strf("{}", *value) : ""; }

std::vector<std::pair<std::string, std::string>> csv_cells(const StudyOutcome& study, const VariantOutcome& variant,
                                                           const VariantComparison& row, const std::string& caveats) {
  const auto runs_in = [&](RunState state) {
    return std::to_string(std::ranges::count(variant.runs, state, &RunOutcome::state));
  };
  const PairedTest& test = row.test;
  return {
      {"variant", variant.name},
      {"metric", study.metric},
      {"split", study.entry.empty() ? study.split : ""},
      {"mean", number_cell(row.summary.mean)},
      {"sd", number_cell(row.summary.sd)},
      {"delta", number_cell(test.delta)},
      {"ci_low", test.ci ? number_cell(test.ci->low) : ""},
      {"ci_high", test.ci ? number_cell(test.ci->high) : ""},
      {"p", number_cell(test.p)},
      {"p_holm", number_cell(row.p_holm)},
      {"p_equivalent_holm", number_cell(row.p_equivalent_holm)},
      {"verdict", std::string(row.verdict ? verdict_name(*row.verdict) : "")},
      {"seeds", std::to_string(variant.runs.size())},
      {"counted", std::to_string(row.counted)},
      {"diverged", runs_in(RunState::kDiverged)},
      {"crashed", runs_in(RunState::kCrashed)},
      {"parameters", std::to_string(variant.parameters)},
      {"trainable", std::to_string(variant.trainable)},
      {"flops", number_cell(variant.flops)},
      {"lr", number_cell(variant.lr)},
      {"changes", variant.changes},
      {"reason", row.reason},
      {"caveats", caveats},
      {"seeds_needed", row.seeds_needed ? std::to_string(*row.seeds_needed) : ""},
      {"training_examples", number_cell(if_known(row.training.examples))},
      {"training_tokens", number_cell(if_known(row.training.tokens))},
      {"training_flops", number_cell(if_known(row.training.flops))},
      {"constant_answer", number_cell(variant.constant_answer)},
      {"no_better_than_constant", variant.constant_answer ? std::to_string(row.constant_seeds.size()) : ""},
  };
}

// A variant stays one row, so each further metric adds columns, such as arc.accuracy.mean.
void add_further_cells(const Comparison& further, size_t index,
                       std::vector<std::pair<std::string, std::string>>& cells) {
  constexpr auto kKept = std::to_array<std::string_view>({"mean", "sd", "delta", "ci_low", "ci_high", "p", "p_holm",
                                                          "verdict", "counted", "reason", "no_better_than_constant"});
  const StudyOutcome& study = further.study;
  for (const auto& [title, cell] : csv_cells(study, study.variants[index], further.variants[index], "")) {
    if (std::ranges::count(kKept, title) > 0) cells.emplace_back(study.metric + "." + title, cell);
  }
}

}  // namespace

std::string render_json(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  Json results = {
      {"format", kResultsFormat},
      {"name", study.name},
      {"task", study.task},
      {"metric", study.metric},
      {"higher_is_better", study.higher_is_better},
      {"split", study.split},
      {"split_chose_checkpoints", study.split_chose_checkpoints},
      {"synthetic", study.synthetic},
      {"alpha", study.alpha},
      {"equivalent_within", or_null(study.equivalent_within)},
      {"variants", Json::array()},
      {"warnings", describe_warnings(comparison)},
      {"notes", describe_notes(comparison)},
      {"methods", describe_methods(comparison)},
  };
  for (size_t i = 0; i < study.variants.size(); ++i) {
    results["variants"].push_back(variant_json(study.variants[i], comparison.variants[i]));
  }
  for (const Comparison& further : comparison.also) results["also"].push_back(further_json(further));
  for (const auto& [key, text] : study.extra) {
    if (results.contains(key)) fail("results.json already has the key '{}'", key);
    results[key] = parse_json(text, "the results' " + key);
  }
  return pretty_json(results);
}

std::string render_csv(const Comparison& comparison) {
  // A row may be copied alone, so each has the caveats, unless a large study would repeat pages of them.
  constexpr size_t kLongestRepeated = 4000;
  std::string caveats = describe_all_caveats(comparison);
  std::string text;
  for (size_t i = 0; i < comparison.variants.size(); ++i) {
    if (i > 0 && caveats.size() > kLongestRepeated) caveats = "See the first row.";
    std::vector<std::string> titles;
    std::vector<std::string> cells;
    auto row = csv_cells(comparison.study, comparison.study.variants[i], comparison.variants[i], caveats);
    for (const Comparison& further : comparison.also) add_further_cells(further, i, row);
    for (const auto& [title, cell] : row) {
      titles.push_back(title);
      cells.push_back(printable(cell));
    }
    if (i == 0) text = csv_row(titles);
    text += csv_row(cells);
  }
  return text;
}

}  // namespace ablate
