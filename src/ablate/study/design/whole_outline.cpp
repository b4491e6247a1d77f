#include "ablate/study/design/whole_outline.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"

namespace ablate {
namespace {

using Manifests = std::vector<Manifest>;
using Remarks = std::vector<std::string> StudyOutcome::*;

// Each once, and after the names of the parts that have it, unless all do.
std::vector<std::string> joined_remarks(const Study& study, const Manifests& parts, Remarks remarks) {
  std::vector<std::string> texts;
  std::map<std::string, std::vector<std::string>> owners;
  for (size_t i = 0; i < parts.size(); ++i) {
    for (const std::string& text : parts[i].outline.*remarks) {
      if (!owners.contains(text)) texts.push_back(text);
      owners[text].push_back(study.has_settings() ? parts[i].outline.setting : strf("fold {}", i));
    }
  }
  for (std::string& text : texts) {
    if (owners.at(text).size() < parts.size()) text = strf("[{}] {}", join(owners.at(text), "; "), text);
  }
  return texts;
}

// It starts as the first part's.
Manifest with_all_remarks(const Study& study, const Manifests& parts) {
  Manifest whole = parts.front();
  whole.outline.warnings = joined_remarks(study, parts, &StudyOutcome::warnings);
  whole.outline.notes = joined_remarks(study, parts, &StudyOutcome::notes);
  Sha256 data;
  Sha256 scored;
  for (const Manifest& part : parts) {
    data.field(part.provenance.data_digest);
    scored.field(part.outline.scored_on);
  }
  if (!whole.provenance.data_digest.empty()) whole.provenance.data_digest = data.hex();
  if (!whole.outline.scored_on.empty()) whole.outline.scored_on = scored.hex();
  return whole;
}

std::string describe_setting(const StudyFile& setting, const StudyFile& whole) {
  std::vector<std::string> changes;
  for (const KeySetting& own : setting.baseline) {
    const auto is_same = [&](const KeySetting& usual) { return usual.key == own.key && *usual.value == *own.value; };
    if (std::ranges::none_of(whole.baseline, is_same)) changes.push_back(own.key + "=" + value_text(*own.value));
  }
  return changes.empty() ? setting.setting : strf("{} ({})", setting.setting, join(changes));
}

std::string describe_across(const StudyFile& file) {
  std::vector<std::string> settings;
  settings.reserve(file.settings.size());
  for (const StudyFile& setting : file.settings) settings.push_back(describe_setting(setting, file));
  return strf("The whole study, with its baseline{}, is run in {}: {}.",
              std::ranges::any_of(file.settings, [](const StudyFile& each) { return each.tune.searches(); })
                  ? " and its tuning"
                  : "",
              count_of(std::ssize(settings), "setting"), join(settings, "; "));
}

Manifest outline_of_settings(const Study& study, Manifests settings) {
  const Manifest first = with_all_remarks(study, settings);
  Manifest whole;
  whole.automatic_precision = study.automatic_precision;
  whole.provenance = first.provenance;
  StudyOutcome& outline = whole.outline = first.outline;
  outline.design.axes = study.file.design.axes;
  outline.setup = describe_across(study.file);
  outline.setting.clear();
  outline.levels.clear();
  outline.scored_on.clear();
  outline.also.clear();
  outline.synthetic = std::ranges::any_of(settings, [](const Manifest& setting) { return setting.outline.synthetic; });
  for (size_t i = 0; i < outline.variants.size(); ++i) {
    const VariantOutcome& usual = first.outline.variants[i];
    VariantOutcome& variant = outline.variants[i] = {.name = usual.name, .changes = usual.changes};
    variant.label = usual.label;
    variant.levels = usual.levels;
    const auto agrees = [&](const Manifest& setting) { return setting.outline.variants[i].same_as == usual.same_as; };
    if (std::ranges::all_of(settings, agrees)) variant.same_as = usual.same_as;
  }
  whole.hashes.resize(outline.variants.size());
  whole.settings = std::move(settings);
  return whole;
}

std::optional<double> mean_over_folds(const Manifests& folds,
                                      const std::function<std::optional<double>(const StudyOutcome&)>& value_in) {
  double total = 0;
  for (const Manifest& fold : folds) {
    const std::optional<double> value = value_in(fold.outline);
    if (!value) return std::nullopt;
    total += *value;
  }
  return total / static_cast<double>(folds.size());
}

std::string choice_of_search(const VariantOutcome& variant) {
  std::vector<std::string> values;
  if (variant.tuned && variant.lr) values.push_back(strf("lr={}", *variant.lr));
  for (const auto& [key, value] : variant.tuned_keys) values.push_back(key + "=" + value);
  return join(values);
}

// The row shows the commonest choice, once every fold has made its own.
void join_searches(const Manifests& folds, size_t index, StudyOutcome& whole) {
  VariantOutcome& variant = whole.variants[index];
  std::vector<std::string> choices;
  for (const Manifest& fold : folds) choices.push_back(choice_of_search(fold.outline.variants[index]));
  if (std::ranges::any_of(folds, [&](const Manifest& fold) { return fold.hashes[index].front().empty(); })) {
    variant.lr.reset();
    variant.tuned_keys.clear();
    return;
  }
  const auto uses = [&](const std::string& choice) { return std::ranges::count(choices, choice); };
  const auto commonest = std::ranges::max_element(choices, {}, uses);
  variant.lr = folds[commonest - choices.begin()].outline.variants[index].lr;
  variant.tuned_keys = folds[commonest - choices.begin()].outline.variants[index].tuned_keys;
  if (uses(*commonest) == std::ssize(choices) || !variant.same_as.empty()) return;
  whole.notes.push_back(
      strf("For {}, the folds chose {}; the commonest is shown.", variant.name, join(choices, " / ")));
}

void join_variant(const Manifests& folds, size_t index, const std::vector<int64_t>& seeds, Manifest& whole) {
  VariantOutcome& variant = whole.outline.variants[index];
  variant.runs.clear();
  whole.hashes[index].clear();
  for (const int64_t seed : seeds) {
    const Manifest& fold = folds[seed % std::ssize(folds)];
    const VariantOutcome& own = fold.outline.variants[index];
    const auto run = std::ranges::find(own.runs, seed, &RunOutcome::seed);
    variant.runs.push_back(*run);
    whole.hashes[index].push_back(fold.hashes[index][run - own.runs.begin()]);
    if (variant.incomparable.empty()) variant.incomparable = own.incomparable;
  }
  variant.constant_answer =
      mean_over_folds(folds, [&](const StudyOutcome& fold) { return fold.variants[index].constant_answer; });
  for (double TrainingCost::* cost : {&TrainingCost::examples, &TrainingCost::tokens, &TrainingCost::flops})
    variant.training.*cost =
        *mean_over_folds(folds, [&](const StudyOutcome& fold) { return fold.variants[index].training.*cost; });
  variant.loss_to_bits_per_byte = 0;
  join_searches(folds, index, whole.outline);
  for (FurtherMetric& metric : whole.outline.also) {
    if (metric.constant_answers.empty()) continue;
    const auto constant = [&](const StudyOutcome& fold) {
      const auto same = std::ranges::find(fold.also, metric.name, &FurtherMetric::name);
      return same == fold.also.end() ? std::nullopt : same->constant_answers[index];
    };
    metric.constant_answers[index] = mean_over_folds(folds, constant);
  }
}

Manifest outline_of_folds(const Study& study, const Manifests& folds) {
  Manifest whole = with_all_remarks(study, folds);
  for (size_t i = 0; i < whole.outline.variants.size(); ++i) join_variant(folds, i, study.file.seeds, whole);
  for (EvaluationListing& entry : whole.evaluations) entry.digests.clear();
  for (const Manifest& fold : folds) {
    for (size_t i = 0; i < whole.evaluations.size(); ++i)
      std::ranges::copy(fold.evaluations[i].digests, std::back_inserter(whole.evaluations[i].digests));
    for (size_t i = 0; i < whole.knockouts.size(); ++i)
      whole.knockouts[i].fold_digests.push_back(fold.knockouts[i].digest);
  }
  if (study.runs_command()) return whole;
  whole.outline.setup += strf(
      " The rows are cut into {} stratified folds, and rows with the same text share one. Each fold is the test split "
      "in "
      "turn, and then takes no part in the vocabulary, the validation split or any tuning. The sizes given here are "
      "those "
      "of the first.",
      folds.size());
  return whole;
}

}  // namespace

Manifest whole_outline(const Study& study, std::vector<Manifest> parts) {
  return study.has_settings() ? outline_of_settings(study, std::move(parts)) : outline_of_folds(study, parts);
}

}  // namespace ablate
