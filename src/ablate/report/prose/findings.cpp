#include "ablate/report/prose.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ablate/base/text.h"
#include "ablate/report/format.h"

namespace ablate {
namespace {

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

// Of a large study the table of variants tells.
std::string describe_variants(const StudyOutcome& study) {
  constexpr size_t kMostDescribed = 12;
  if (study.variants.size() > 1 + kMostDescribed)
    return strf(" Each of the {} variants changes only the settings that are listed for it.",
                study.variants.size() - 1);
  std::vector<std::string> changes;
  for (size_t i = 1; i < study.variants.size(); ++i)
    changes.push_back(strf("{} ({})", study.variants[i].name, study.variants[i].changes));
  return strf(" The baseline is compared with {}.", list_of(changes, kMostDescribed));
}

}  // namespace

std::string list_of(std::vector<std::string> items, size_t most) {
  if (items.size() > most) {
    const size_t left_out = items.size() - most + 1;
    items.resize(most);
    items.back() = strf("{} more", left_out);
  }
  if (items.size() < 2) return join(items);
  return join({items.begin(), items.end() - 1}) + " and " + items.back();
}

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
  text += baseline.summary.mean ? strf(" baseline's {} is {} over {}.", metric_title(study),
                                       format_number(baseline.summary.mean, metric_decimals(comparison)),
                                       count_of(baseline.counted, "seed"))
                                : strf(" baseline has no {}.", metric_title(study));
  if (baseline.counted > 0 && std::ssize(baseline.constant_seeds) == baseline.counted)
    text.insert(text.size() - 1, ", which is no better than a constant answer");
  using enum Verdict;
  std::vector<std::string> clauses;
  for (const Verdict verdict : {kBetter, kWorse, kEquivalent, kInconclusive, kIncomparable}) {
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
  const bool compares = std::ranges::count(study.variants, "", &VariantOutcome::incomparable) > 1;
  if (compares && study.variants.front().runs.size() == 1 && study.variants.front().trainable > 0)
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
  std::string text =
      strf("Mean ± SD of {} over {}; {} is better. FLOPs are of one example's forward pass{}.", metric_title(study),
           count_of(std::ssize(study.variants.front().runs), "seed"), study.higher_is_better ? "higher" : "lower",
           study.variants.front().training.examples > 0 ? ", and train FLOPs of one run" : "");
  if (study.variants.size() == 1) return text;
  text +=
      " Delta is the variant minus the baseline, paired by seed, with its t interval; p is corrected by Holm's method.";
  if (study.equivalent_within) text += strf(" Equivalent means within ±{:g}.", *study.equivalent_within);
  return text;
}

std::string describe_methods(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  std::string text = study.setup.empty() ? "" : study.setup + " ";
  text += strf("The table gives the mean and sample standard deviation over seeds of {}{}; {} is better.", study.metric,
               study.entry.empty() ? strf(" on the {} split", study.split) : "",
               study.higher_is_better ? "higher" : "lower");
  if (std::ranges::any_of(study.variants, &VariantOutcome::tuned)) {
    text += " Learning rates marked as tuned come from the same search, on separate seeds.";
  }
  if (study.variants.size() == 1) return text;
  text += describe_variants(study);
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
  if (!comparison.also.empty()) {
    text += strf(
        " {} tested in the same way, with no margin. The correction is within each metric, and not across the {}.",
        comparison.also.size() == 1 ? "One further metric is" : strf("{} further metrics are", comparison.also.size()),
        comparison.also.size() + 1);
  }
  const auto has_incomparable = [](const Comparison& each) {
    return std::ranges::count(each.variants, Verdict::kIncomparable, &VariantComparison::verdict) > 0;
  };
  if (has_incomparable(comparison) || std::ranges::any_of(comparison.also, has_incomparable))
    text += " A variant that was scored on other tokens, labels or examples is incomparable, and is not tested.";
  return text +
         " Inconclusive does not mean no effect. The intervals cover the variation between seeds, not the choice of "
         "examples.";
}

}  // namespace ablate
