#include "ablate/server/study_view.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/report/prose.h"
#include "ablate/report/render.h"
#include "ablate/report/run_table.h"
#include "ablate/study/evaluate/results.h"
#include "ablate/study/manifest.h"
#include "ablate/study/variants/variant_name.h"

namespace ablate::server {
namespace {

// The searches of `tune` come before the runs, and study.json does not list them.
int64_t finished_searches(const Store& store, const StudyOutcome& study) {
  const auto waits = [&](const VariantOutcome& variant) {
    if (study.task == "command") return variant.tuned_keys.empty();
    return (variant.tuned || variant.trainable > 0) && !variant.lr;
  };
  if (std::ranges::none_of(study.variants, waits)) return 0;
  return std::ranges::count_if(store.list("tuning"),
                               [](const std::string& key) { return key.ends_with("/result.json"); });
}

}  // namespace

Json view_study(Store& store) {
  const Comparison comparison = compare_variants(read_outcome(store, require_manifest(store)));
  const StudyOutcome& study = comparison.study;
  Json runs = Json::array();
  std::map<std::string, int64_t> counts = {
      {"pending", 0}, {"running", 0}, {"finished", 0}, {"diverged", 0}, {"crashed", 0}};
  double done = 0;
  for (const VariantOutcome& variant : study.variants) {
    if (!variant.same_as.empty()) continue;
    for (const RunOutcome& run : variant.runs) {
      const int64_t steps = run.total_steps.value_or(0);
      ++counts[std::string(run_state_name(run.state))];
      done += run.unfinished()
                  ? static_cast<double>(run.step.value_or(0)) / static_cast<double>(std::max<int64_t>(1, steps))
                  : 1;
      runs.push_back({{"variant", variant.name},
                      {"folder", folder_name(variant.name)},
                      {"seed", run.seed},
                      {"state", run_state_name(run.state)},
                      {"step", run.step.value_or(0)},
                      {"steps", steps},
                      {"value", run.value ? Json(*run.value) : Json()},
                      {"note", run.note}});
    }
  }
  std::vector<std::string> further = knockout_states(study);
  std::ranges::move(evaluation_states(study), std::back_inserter(further));
  for (const std::string& state : further) {
    ++counts[state];
    done += state == "pending" || state == "running" ? 0 : 1;
  }
  Json results = parse_json(render_json(comparison), "the results");
  // They can be megabytes, and the report as JSON has them.
  results.erase("knockouts");
  results.erase("evaluations");
  return {{"summary",
           {{"name", study.name},
            {"findings", describe_findings(comparison)},
            {"counts", counts},
            {"progress", runs.empty() ? 0 : done / static_cast<double>(runs.size() + further.size())},
            {"searches_finished", finished_searches(store, study)}}},
          {"results", results},
          {"runs", runs}};
}

Json columns_of(std::string_view csv) {
  RunTable table(csv);
  std::vector<std::vector<double>> values(table.columns().size());
  while (table.next()) {
    for (size_t column = 0; column < values.size(); ++column) values[column].push_back(table.number(column));
  }
  Json columns = Json::object();
  for (size_t column = 0; column < values.size(); ++column) columns[table.columns()[column]] = values[column];
  return columns;
}

}  // namespace ablate::server
