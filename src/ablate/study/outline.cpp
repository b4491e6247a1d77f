#include "ablate/study/outline.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ablate/data/scored_text.h"
#include "ablate/models/size.h"
#include "ablate/report/caveats.h"
#include "ablate/study/evaluate/metrics.h"
#include "ablate/study/plan/training_cost.h"
#include "ablate/study/provenance.h"
#include "ablate/study/run/tuning.h"
#include "ablate/study/variants/matching.h"
#include "ablate/tasks/comparability.h"
#include "ablate/tasks/scoring.h"
#include "ablate/train/schedule.h"

namespace ablate {
namespace {

// The stage's search may have ended since the study was loaded.
TrainingCost cost_of_earlier_stage(const Variant& variant) {
  if (!variant.stage) return {};
  const Study& stage = *variant.stage;
  const Variant& earlier = stage.variants[variant.stage_variant];
  if (!earlier.candidates) return training_cost(earlier);
  return training_cost(earlier.candidates->at(choose_trial(stage, earlier, *open_store(stage.out)).candidate));
}

// A variant that was pretrained for longer has had more, however equal this stage is.
void note_unequal_stages(const Study& study, std::vector<std::string>& notes) {
  if (!study.baseline().stage) return;
  StudyOutcome earlier;
  for (const Variant& variant : study.variants)
    earlier.variants.push_back({.name = variant.name, .training = cost_of_earlier_stage(variant)});
  for (const std::string& caveat : describe_unequal_training(compare_variants(std::move(earlier))))
    notes.push_back("In the earlier stage, " + lowercase(caveat.substr(0, 1)) + caveat.substr(1));
}

std::vector<std::string> notes_on(const Study& study) {
  std::vector<std::string> notes;
  std::set<std::string> sources;
  for (const Variant& variant : study.variants) {
    if (!variant.source || variant.source->commit.empty() || variant.stage ||
        !sources.insert(variant.source->commit).second)
      continue;
    notes.push_back(strf("The starting model is {} at commit {}.", variant.source->name, variant.source->commit));
  }
  if (const auto& stage = study.baseline().stage) {
    notes.push_back(
        strf("Each seed starts from the same seed of the study {}, so the intervals include that stage's variance.",
             stage->file.name));
  }
  note_unequal_stages(study, notes);
  for (const Variant& variant : study.variants) {
    if (const auto gap = describe_flops_gap(variant)) notes.push_back(*gap);
  }
  if (study.file.compare.metric.empty() && study.metric == "bits_per_byte") {
    notes.push_back(strf("The variants' tokens differ, so the metric{} is bits_per_byte, not the loss for each token.",
                         study.file.compare.equivalent_within > 0 ? ", in which the margin is taken too," : ""));
  }
  if (!study.trains) notes.emplace_back("Nothing was trained: the model is examined as it is.");
  return notes;
}

int64_t longest_example(const Variant& variant) {
  return variant.config.data.max_length * variant.model.task().sequences();
}

int64_t mean_length_in(const Split& split, int64_t most) {
  return std::min(most, (split.offsets.back() + split.size() / 2) / split.size());
}

}  // namespace

int64_t mean_length(const Variant& variant) {
  const Dataset& data = *variant.data;
  if (!data.train.sources.empty()) return std::llround(mean_drawn_length(data.train, variant.config.data.max_length));
  const Split& split = data.train.size() > 0 ? data.train : reported_split(data);
  return mean_length_in(split, longest_example(variant));
}

int64_t reported_length(const Variant& variant) {
  return mean_length_in(reported_split(*variant.data), longest_example(variant));
}

Manifest outline_of(const Study& study, const Store& store) {
  const Dataset& data = *study.baseline().data;
  const CompareConfig& compare = study.file.compare;
  const bool counts_examples = study.metric == "accuracy" && !labels_tokens(data.task);
  Manifest manifest{
      study.automatic_precision,
      {.name = study.file.name,
       .task = data.task.name,
       .metric = study.metric,
       .higher_is_better = find_metric(study.metric, data.task, "compare.metric", {}).higher_is_better,
       .metric_step = counts_examples && study.trains ? 1 / static_cast<double>(reported_split(data).size()) : 0,
       .split = study.has_test() ? "test" : "validation",
       .split_chose_checkpoints = !study.has_test() && study.trains,
       .equivalent_within = compare.equivalent_within > 0 ? std::optional(compare.equivalent_within) : std::nullopt,
       .alpha = compare.alpha,
       .synthetic = data.synthetic,
       .warnings = study.warnings,
       .notes = notes_on(study),
       .setup = describe_setup(study) + describe_evaluations(study)}};
  for (const Variant& variant : study.variants) {
    const Variant& owner = variant.same_as ? study.variants[*variant.same_as] : variant;
    const ChosenRate rate = choose_rate(study, owner, store);
    if (!variant.same_as) std::ranges::copy(rate.warnings, std::back_inserter(manifest.outline.warnings));
    VariantOutcome row{.name = variant.name,
                       .changes = variant.changes,
                       .parameters = parameter_count(variant.model),
                       .trainable = study.trains ? trainable_count(variant.model) : 0,
                       .flops = forward_flops(variant.model, reported_length(variant)),
                       .lr = study.trains ? rate.lr : std::nullopt,
                       .tuned = !study.file.tune.lr.empty(),
                       .parameter_gap = variant.parameter_gap,
                       .same_as = variant.same_as ? owner.name : "",
                       .training = training_cost(variant),
                       .constant_answer = variant.constant_answer,
                       .incomparable = variant.incomparable,
                       .loss_to_bits_per_byte = loss_to_bits_per_byte(reported_split(*variant.data))};
    if (rate.lr) row.tuned_keys = {variant.tuned.begin(), variant.tuned.end()};
    const int64_t steps = Schedule(variant.config.train, variant.data->train, variant.config.data.max_length).steps;
    std::vector<std::string>& hashes = manifest.hashes.emplace_back();
    for (const int64_t seed : study.file.seeds) {
      row.runs.push_back({.seed = seed, .total_steps = steps});
      hashes.push_back(rate.lr ? owner.run_hash(seed, *rate.lr) : "");
    }
    manifest.outline.variants.push_back(std::move(row));
  }
  for (const StudyKnockout& entry : study.knockouts) manifest.knockouts.push_back(entry.listing);
  for (const StudyEvaluation& entry : study.evaluations) manifest.evaluations.push_back(entry.listing);
  add_further_metrics(study, manifest.outline);
  manifest.provenance = provenance_of(study);
  return manifest;
}

}  // namespace ablate
