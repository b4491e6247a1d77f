#include "ablate/report/prose.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ablate/base/text.h"
#include "ablate/report/format.h"

namespace ablate {
namespace {

// "a, b and c"
std::string list_of(std::vector<std::string> items, size_t most = 5) {
  if (items.size() > most) {
    const size_t left_out = items.size() - most + 1;
    items.resize(most);
    items.back() = strf("{} more", left_out);
  }
  if (items.size() < 2) return join(items);
  return join({items.begin(), items.end() - 1}) + " and " + items.back();
}

// "a (-0.05) and b (-0.02) are worse", the largest difference first; nothing when no variant has the verdict.
std::string describe_verdict(const Comparison& comparison, Verdict verdict) {
  std::vector<size_t> members;
  for (size_t i = 0; i < comparison.variants.size(); ++i) {
    const bool is_baseline = comparison.study.variants[i].same_as == comparison.study.variants.front().name;
    if (comparison.variants[i].verdict == verdict && !is_baseline) members.push_back(i);
  }
  if (members.empty()) return "";
  const bool differs = verdict == Verdict::kBetter || verdict == Verdict::kWorse;
  const auto delta = [&](size_t i) { return comparison.variants[i].test.delta.value_or(0); };
  if (differs) std::ranges::stable_sort(members, {}, [&](size_t i) { return -std::abs(delta(i)); });
  const int decimals = metric_decimals(comparison);
  std::vector<std::string> names;
  for (const size_t i : members) {
    names.push_back(comparison.study.variants[i].name);
    if (differs) names.back() += strf(" ({})", format_signed(delta(i), decimals));
  }
  std::string text = strf("{} {} {}", list_of(names), names.size() == 1 ? "is" : "are", verdict_name(verdict));
  if (verdict == Verdict::kEquivalent) text += strf(" within ±{:g}", comparison.study.equivalent_within.value_or(0));
  return text;
}

void add_run_notes(const VariantOutcome& variant, int64_t counted, std::vector<std::string>& notes) {
  for (const RunOutcome& run : variant.runs) {
    if (!run.failed() && run.note.empty()) continue;
    notes.push_back(strf("{}, seed {} {}{}", variant.name, run.seed, run_state_name(run.state),
                         run.note.empty() ? "." : ": " + run.note));
  }
  if (counted > 0 && counted < std::ssize(variant.runs)) {
    notes.push_back(strf("{}: the mean is over the {} of {} seeds that finished with a value.", variant.name, counted,
                         variant.runs.size()));
  }
}

// One note for each reason, since a failed baseline or a single seed gives every variant the same one.
void add_reasons(const Comparison& comparison, std::vector<std::string>& notes) {
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  for (size_t i = 0; i < comparison.variants.size(); ++i) {
    const std::string& reason = comparison.variants[i].reason;
    if (reason.empty()) continue;
    auto group = std::ranges::find_if(groups, [&](const auto& other) { return other.first == reason; });
    if (group == groups.end()) group = groups.insert(group, {reason, {}});
    group->second.push_back(comparison.study.variants[i].name);
  }
  for (const auto& [reason, names] : groups) notes.push_back(strf("{}: {}.", list_of(names, names.size()), reason));
}

}  // namespace

int metric_decimals(const Comparison& comparison) {
  std::vector<double> spreads;
  std::vector<double> sizes;
  for (const VariantComparison& row : comparison.variants) {
    if (row.summary.mean) sizes.push_back(std::abs(*row.summary.mean));
    if (row.summary.sd.value_or(0) > 1e-9 * std::abs(row.summary.mean.value_or(0))) spreads.push_back(*row.summary.sd);
  }
  if (spreads.empty()) return decimals_for({}, sizes.empty() ? 0 : sizes.front());
  // Two digits of the typical SD, and at least one of the smallest.
  std::ranges::sort(spreads);
  return decimals_for(std::min(spreads[(spreads.size() - 1) / 2], 10 * spreads.front()), 0);
}

std::string describe_findings(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  const VariantComparison& baseline = comparison.variants.front();
  std::string text = study.synthetic ? "On synthetic data, the" : "The";
  text += baseline.summary.mean ? strf(" baseline's {} {} is {} over {}.", study.split, study.metric,
                                       format_number(baseline.summary.mean, metric_decimals(comparison)),
                                       count_of(baseline.counted, "seed"))
                                : strf(" baseline has no {} {}.", study.split, study.metric);
  std::vector<std::string> clauses;
  for (const Verdict verdict : {Verdict::kBetter, Verdict::kWorse, Verdict::kEquivalent, Verdict::kInconclusive}) {
    if (std::string clause = describe_verdict(comparison, verdict); !clause.empty())
      clauses.push_back(std::move(clause));
  }
  if (!clauses.empty()) text += strf(" Against it, {}.", join(clauses, "; "));
  for (const std::string& sentence : describe_missing_runs(study)) text += " " + sentence;
  return text;
}

std::vector<std::string> describe_missing_runs(const StudyOutcome& study) {
  int64_t runs = 0;
  int64_t failed = 0;
  int64_t unfinished = 0;
  for (const VariantOutcome& variant : study.variants) {
    if (!variant.same_as.empty()) continue;
    runs += std::ssize(variant.runs);
    failed += std::ranges::count_if(variant.runs, &RunOutcome::failed);
    unfinished += std::ranges::count_if(variant.runs, &RunOutcome::unfinished);
  }
  std::vector<std::string> sentences;
  if (failed > 0) sentences.push_back(strf("{} of {} diverged or crashed.", failed, count_of(runs, "run")));
  if (unfinished > 0) sentences.push_back(strf("{} of {} did not finish yet.", unfinished, count_of(runs, "run")));
  return sentences;
}

std::vector<std::string> describe_seeds_needed(const Comparison& comparison) {
  constexpr size_t kMostNamed = 8;
  const StudyOutcome& study = comparison.study;
  if (study.variants.size() > 1 && study.variants.front().runs.size() == 1 && study.variants.front().trainable > 0)
    return {
        "One seed cannot measure the noise. Run three or more, and the report says how many would settle each result."};
  std::multimap<int64_t, std::string> counts;
  std::vector<std::string> out_of_reach;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const VariantComparison& row = comparison.variants[i];
    if (!row.lacks_seeds || !study.variants[i].same_as.empty()) continue;
    if (row.seeds_needed) counts.emplace(*row.seeds_needed, study.variants[i].name);
    if (!row.seeds_needed) out_of_reach.push_back(study.variants[i].name);
  }
  std::vector<std::string> clauses;
  clauses.reserve(counts.size());
  for (const auto& [seeds, name] : counts) clauses.push_back(strf("{} with about {} seeds", name, seeds));
  std::vector<std::string> sentences;
  if (!clauses.empty()) {
    sentences.push_back(
        strf("If the differences and their spread stay as measured, there is an {:g}% chance to settle {}.",
             100 * kSettlingChance, list_of(clauses, kMostNamed)));
  }
  if (!out_of_reach.empty()) {
    sentences.push_back(strf(
        "Not even {} seeds are likely to settle {}{}.", kMostSettlingSeeds, list_of(out_of_reach),
        study.equivalent_within ? "" : "; to show that a difference is negligible, set compare.equivalent_within"));
  }
  return sentences;
}

std::string describe_table(const StudyOutcome& study) {
  std::string text = strf("Mean ± SD of {} {} over {}; {} is better. FLOPs are of one example's forward pass.",
                          study.split, study.metric, count_of(std::ssize(study.variants.front().runs), "seed"),
                          study.higher_is_better ? "higher" : "lower");
  if (study.variants.size() == 1) return text;
  text +=
      " Delta is the variant minus the baseline, paired by seed, with its t interval; p is corrected by Holm's method.";
  if (study.equivalent_within) text += strf(" Equivalent means within ±{:g}.", *study.equivalent_within);
  return text;
}

std::vector<std::string> describe_caveats(const StudyOutcome& study) {
  std::vector<std::string> caveats;
  if (study.synthetic) caveats.emplace_back("The data is synthetic.");
  if (study.split_chose_checkpoints) {
    caveats.push_back(
        strf("The {} split also chose the checkpoints, so these values are optimistic; set data.test for an unbiased "
             "estimate.",
             study.split));
  }
  return caveats;
}

std::vector<std::string> describe_notes(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  std::vector<std::string> notes = describe_caveats(study);
  for (size_t i = 0; i < study.variants.size(); ++i) {
    add_run_notes(study.variants[i], comparison.variants[i].counted, notes);
  }
  add_reasons(comparison, notes);
  for (const VariantOutcome& variant : study.variants) {
    if (!variant.parameter_gap) continue;
    const int64_t gap = *variant.parameter_gap;
    notes.push_back(gap == 0 ? strf("{} matches the baseline's parameters exactly.", variant.name)
                             : strf("{} was matched to the baseline's size, and has {} {}.", variant.name,
                                    count_of(std::abs(gap), "parameter"), gap > 0 ? "more" : "fewer"));
  }
  notes.insert(notes.end(), study.notes.begin(), study.notes.end());
  return notes;
}

std::string describe_methods(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  std::string text =
      strf("The table gives the mean and sample standard deviation over seeds of {} on the {} split; {} is better.",
           study.metric, study.split, study.higher_is_better ? "higher" : "lower");
  if (std::ranges::any_of(study.variants, &VariantOutcome::tuned)) {
    text += " Learning rates marked as tuned come from the same search, on separate seeds.";
  }
  if (study.variants.size() == 1) return text;
  text += strf(
      " Each variant is paired with the baseline by seed. The difference, variant minus baseline, has a {:g}% paired t "
      "interval, which is not corrected. Better and worse need a two-sided p below {:g} after Holm's correction across "
      "the variants.",
      100 * (1 - study.alpha), study.alpha);
  text += study.equivalent_within
              ? strf(
                    " Equivalent needs two one-sided tests (TOST), corrected likewise, to place the difference within "
                    "±{:g}, and then takes precedence.",
                    *study.equivalent_within)
              : " No margin was declared, so no variant can be called equivalent.";
  return text +
         " Inconclusive does not mean no effect. The intervals cover the variation between seeds, not the choice of "
         "examples.";
}

}  // namespace ablate
