#include "ablate/report/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "ablate/base/error.h"
#include "ablate/stats/power.h"

namespace ablate {
namespace {

// "1 of 3 seeds diverged", or nothing when every seed has a value.
std::string describe_gaps(const VariantOutcome& variant) {
  std::map<std::string_view, int64_t> counts;
  for (const RunOutcome& run : variant.runs) {
    if (run.failed()) {
      ++counts[run_state_name(run.state)];
    } else if (!run.value) {
      ++counts[run.unfinished() ? "did not finish yet" : "gave an undefined metric"];
    }
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [what, count] : counts) parts.push_back(strf("{} of {} seeds {}", count, variant.runs.size(), what));
  return join(parts, " and ");
}

// Seeds that fail are seldom a random sample, and a verdict on those done so far would invite stopping when it pleases.
std::string reason_to_withhold(const VariantOutcome& variant, const VariantOutcome& baseline) {
  std::vector<std::string> gaps;
  if (const std::string own = describe_gaps(variant); !own.empty()) gaps.push_back(own);
  if (const std::string shared = describe_gaps(baseline); !shared.empty()) gaps.push_back("in the baseline, " + shared);
  return gaps.empty() ? "" : join(gaps, "; ") + "; a verdict needs every seed";
}

std::string explain(const VariantComparison& row, double alpha) {
  if (row.test.pairs == 0) return "no seed is shared with the baseline";
  if (row.test.pairs == 1) return "one seed gives no interval";
  if (row.test.constant && !row.test.p)
    return "the difference is the same on every seed, so nothing measures its noise";
  if (row.test.constant) {
    return "the difference is the same on every seed, so the test assumes the least spread that the metric can show";
  }
  if (row.verdict == Verdict::kEquivalent && row.p_holm.value_or(1) < alpha) {
    return "the difference is significant, but within the margin";
  }
  if (row.verdict == Verdict::kInconclusive && row.test.p.value_or(1) < alpha) {
    return "the interval excludes 0, but the difference does not survive Holm's correction";
  }
  return "";
}

bool beats_constant(double value, std::optional<double> constant, bool higher_is_better) {
  constexpr double kRounding = 1e-6;
  return !constant || (higher_is_better ? value - *constant : *constant - value) > kRounding * std::abs(*constant);
}

TrainingCost training_done(const VariantOutcome& variant) {
  PairedMoments shares;
  for (const RunOutcome& run : variant.runs) {
    if (run.state == RunState::kFinished && run.step && run.total_steps.value_or(0) > 0)
      shares.add(static_cast<double>(*run.step) / static_cast<double>(*run.total_steps));
  }
  const double share = shares.summary().mean.value_or(1);
  return {share * variant.training.examples, share * variant.training.tokens, share * variant.training.flops};
}

VariantComparison summarize_runs(const VariantOutcome& variant, bool higher_is_better) {
  VariantComparison row;
  row.training = training_done(variant);
  std::vector<double> values;
  for (const RunOutcome& run : variant.runs) {
    if (!run.value) continue;
    values.push_back(*run.value);
    if (!beats_constant(*run.value, variant.constant_answer, higher_is_better)) row.constant_seeds.push_back(run.seed);
  }
  row.counted = std::ssize(values);
  row.summary = summarize(values);
  return row;
}

// The same runs again are no further test, and must not weaken the others through the correction.
bool is_tested(const VariantOutcome& variant) { return variant.same_as.empty() && variant.incomparable.empty(); }

// Two models that learned nothing agree, whatever the part that was changed is worth.
bool neither_learned(const VariantComparison& row, const VariantComparison& baseline) {
  return !row.constant_seeds.empty() && !baseline.constant_seeds.empty();
}

PairedTest test_by_seed(const VariantOutcome& variant, const StudyOutcome& study) {
  const std::vector<RunOutcome>& partners = study.variants.front().runs;
  std::vector<double> ours;
  std::vector<double> theirs;
  for (const RunOutcome& run : variant.runs) {
    const auto partner = std::ranges::find(partners, run.seed, &RunOutcome::seed);
    if (!run.value || partner == partners.end() || !partner->value) continue;
    ours.push_back(*run.value);
    theirs.push_back(*partner->value);
  }
  return paired_test(ours, theirs, study.alpha, study.metric_step);
}

void correct_for_many(Comparison& comparison) {
  std::vector<std::optional<double>> different;
  std::vector<std::optional<double>> equivalent;
  for (size_t i = 1; i < comparison.variants.size(); ++i) {
    // A variant that is still to come holds its place at p = 1, so that finishing it takes no verdict back.
    const VariantOutcome& variant = comparison.study.variants[i];
    const bool to_come = is_tested(variant) && std::ranges::any_of(variant.runs, &RunOutcome::unfinished);
    different.push_back(to_come ? 1.0 : comparison.variants[i].test.p);
    equivalent.push_back(to_come ? 1.0 : comparison.variants[i].p_equivalent);
  }
  different = holm(different);
  equivalent = holm(equivalent);
  for (size_t i = 1; i < comparison.variants.size(); ++i) {
    VariantComparison& row = comparison.variants[i];
    if (row.test.p) row.p_holm = different[i - 1];
    if (row.p_equivalent) row.p_equivalent_holm = equivalent[i - 1];
  }
}

// Holm's correction is at worst Bonferroni's, so the count holds whatever becomes of the other variants.
void count_seeds_needed(VariantComparison& row, const StudyOutcome& study) {
  row.lacks_seeds = row.verdict == Verdict::kInconclusive && row.test.standard_error;
  if (!row.lacks_seeds) return;
  const auto tests = std::ranges::count_if(study.variants, is_tested) - 1;
  const PlannedTest planned = {*row.test.delta,
                               *row.test.standard_error * std::sqrt(static_cast<double>(row.test.pairs)),
                               study.alpha / static_cast<double>(tests), study.equivalent_within};
  row.seeds_needed = pairs_needed(planned, kSettlingChance, row.test.pairs + 1, kMostSettlingSeeds);
}

void judge(VariantComparison& row, const VariantOutcome& variant, const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  if (!variant.incomparable.empty()) {
    row.verdict = Verdict::kIncomparable;
    row.reason = variant.incomparable;
    return;
  }
  row.reason = reason_to_withhold(variant, study.variants.front());
  if (!row.reason.empty()) return;
  const double delta = row.test.delta.value_or(0);
  row.verdict = decide_verdict(delta, row.p_holm, row.p_equivalent_holm, study.higher_is_better, study.alpha);
  row.reason = explain(row, study.alpha);
  if (!neither_learned(row, comparison.variants.front())) return count_seeds_needed(row, study);
  // A difference within the margin was declared not to matter.
  if (std::abs(delta) < study.equivalent_within.value_or(0)) row.verdict = Verdict::kInconclusive;
  if (row.test.pairs > 1 && row.verdict == Verdict::kInconclusive)
    row.reason = "runs here and in the baseline are no better than a constant answer, so agreement would show nothing";
}

// For an entry's metric, a run has finished once it has been scored.
void wait_for_entry(RunOutcome& run, const std::string& entry) {
  const auto found = run.evaluations.find(entry);
  if (run.state != RunState::kFinished || found == run.evaluations.end()) return;
  run.state = found->second.state;
  run.note = found->second.note;
}

Comparison compare_one_metric(StudyOutcome outcome) {
  Comparison comparison{.study = std::move(outcome)};
  StudyOutcome& study = comparison.study;
  if (study.equivalent_within.value_or(0) <= 0) study.equivalent_within.reset();
  for (VariantOutcome& variant : study.variants) {
    for (RunOutcome& run : variant.runs) {
      wait_for_entry(run, study.entry);
      if (run.state != RunState::kFinished || !std::isfinite(run.value.value_or(0))) run.value.reset();
    }
    comparison.variants.push_back(summarize_runs(variant, study.higher_is_better));
  }
  for (size_t i = 1; i < study.variants.size(); ++i) {
    VariantComparison& row = comparison.variants[i];
    if (!is_tested(study.variants[i])) continue;
    row.test = test_by_seed(study.variants[i], study);
    if (study.equivalent_within && !neither_learned(row, comparison.variants.front()))
      row.p_equivalent = row.test.equivalence_p(*study.equivalent_within);
  }
  correct_for_many(comparison);
  for (size_t i = 1; i < study.variants.size(); ++i) {
    VariantComparison& row = comparison.variants[i];
    row.verdict = Verdict::kInconclusive;
    if (const std::string& twin = study.variants[i].same_as; !twin.empty()) {
      const auto first = std::ranges::find(study.variants, twin, &VariantOutcome::name) - study.variants.begin();
      if (first > 0) row = comparison.variants.at(first);
      if (first == 0 && row.counted > 0) row.test.delta = 0;
      row.reason = strf("it equals {}, whose runs it shows", twin);
      continue;
    }
    judge(row, study.variants[i], comparison);
  }
  return comparison;
}

// What a further metric's comparison needs of the study. The margin is in the main metric's units.
StudyOutcome without_extras(StudyOutcome study) {
  study.equivalent_within.reset();
  study.also.clear();
  study.extra.clear();
  study.appendices_markdown.clear();
  for (VariantOutcome& variant : study.variants) {
    for (RunOutcome& run : variant.runs) {
      for (auto& [name, evaluation] : run.evaluations) evaluation.details.clear();
    }
  }
  return study;
}

}  // namespace

std::string_view run_state_name(RunState state) {
  constexpr std::array<std::string_view, 5> kNames = {"pending", "running", "finished", "diverged", "crashed"};
  return kNames.at(static_cast<size_t>(state));
}

const Comparison* Comparison::of_metric(const std::string& name) const {
  const auto found = std::ranges::find(also, name, [](const Comparison& further) { return further.study.metric; });
  return study.metric == name ? this : found == also.end() ? nullptr : &*found;
}

Comparison compare_variants(StudyOutcome outcome) {
  if (outcome.variants.empty()) fail("a comparison needs a baseline");
  const StudyOutcome plain = outcome.also.empty() ? StudyOutcome() : without_extras(outcome);
  Comparison comparison = compare_one_metric(std::move(outcome));
  for (const FurtherMetric& metric : comparison.study.also) {
    StudyOutcome further = plain;
    adopt_metric(further, metric);
    comparison.also.push_back(compare_one_metric(std::move(further)));
  }
  return comparison;
}

}  // namespace ablate
