#include "ablate/study/plan/whole_plan.h"

#include <algorithm>

#include "ablate/study/progress.h"

namespace ablate {
namespace {

void add_work(VariantPlan& total, const VariantPlan& part) {
  total.runs += part.runs;
  total.runs_left += part.runs_left;
  total.training_flops += part.training_flops;
  total.disk += part.disk;
  total.working_disk = std::max(total.working_disk, part.working_disk);
}

void clear_work(Plan& plan) {
  for (VariantPlan& variant : plan.variants) {
    variant.runs -= variant.runs_left;
    variant.runs_left = 0;
    variant.training_flops = 0;
  }
  for (EvaluationPlan& entry : plan.evaluations)
    entry = {entry.name, entry.kind, entry.examples, 0, 0, 0, entry.compiled};
  for (KnockoutPlan& knockout : plan.knockouts) {
    knockout.seeds_left = 0;
    knockout.flops = 0;
  }
  for (Plan& setting : plan.settings) clear_work(setting);
}

}  // namespace

Plan plan_of_folds(const std::vector<Plan>& folds) {
  Plan whole = folds.front();
  for (const Plan& fold : std::span(folds).subspan(1)) {
    for (size_t i = 0; i < whole.variants.size(); ++i) add_work(whole.variants[i], fold.variants[i]);
    for (size_t i = 0; i < whole.evaluations.size(); ++i) {
      whole.evaluations[i].runs_left += fold.evaluations[i].runs_left;
      whole.evaluations[i].variants_left += fold.evaluations[i].variants_left;
      whole.evaluations[i].flops += fold.evaluations[i].flops;
    }
    for (size_t i = 0; i < whole.knockouts.size(); ++i) {
      whole.knockouts[i].seeds_left += fold.knockouts[i].seeds_left;
      whole.knockouts[i].flops += fold.knockouts[i].flops;
    }
  }
  whole.caveats.push_back(
      strf("The runs are those of all {} folds; the sizes and the memory are the first's.", folds.size()));
  return whole;
}

Plan plan_of_settings(std::vector<Plan> settings) {
  const Plan& first = settings.front();
  Plan whole{first.name, first.target, first.memory_limit};
  whole.metric = first.metric;
  for (const VariantPlan& variant : first.variants) whole.variants.emplace_back().name = variant.name;
  for (const Plan& setting : settings) {
    for (size_t i = 0; i < whole.variants.size(); ++i) add_work(whole.variants[i], setting.variants[i]);
    whole.devices = std::max(whole.devices, setting.devices);
    whole.host_memory = std::max(whole.host_memory, setting.host_memory);
    if (setting.metric != whole.metric) whole.metric.clear();
  }
  whole.settings = std::move(settings);
  return whole;
}

VariantPlan total_work(const Plan& plan) {
  VariantPlan total;
  for (const VariantPlan& variant : plan.variants) add_work(total, variant);
  return total;
}

void leave_out_settled_seeds(Plan& plan, const StudyOutcome& outcome) {
  if (is_all_done(outcome)) clear_work(plan);
}

}  // namespace ablate
