#include "ablate/report/caveats.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "ablate/base/text.h"
#include "ablate/report/format.h"
#include "ablate/report/prose.h"

namespace ablate {
namespace {

// Sizes and budgets within this share of the baseline's count as equal.
constexpr double kEqualWithin = 0.02;

// Names under what they have in common, in the order in which that first came.
class Groups {
 public:
  void add(const std::string& shared, std::string name) {
    auto group = std::ranges::find(groups_, shared, &Group::first);
    if (group == groups_.end()) group = groups_.insert(group, {shared, {}});
    group->second.push_back(std::move(name));
  }

  // "a and b: what they share"
  void write(std::vector<std::string>& lines) const {
    for (const auto& [shared, names] : groups_) lines.push_back(strf("{}: {}", list_of(names, names.size()), shared));
  }

 private:
  using Group = std::pair<std::string, std::vector<std::string>>;
  std::vector<Group> groups_;
};

void add_missed_match(const VariantOutcome& variant, int64_t target, std::vector<std::string>& warnings) {
  const double miss =
      static_cast<double>(variant.parameter_gap.value_or(0)) / static_cast<double>(std::max<int64_t>(1, target));
  if (std::abs(miss) <= kEqualWithin) return;
  warnings.push_back(strf("{} is not matched: the nearest FFN width leaves it {:.1f}% {} parameters than the baseline",
                          variant.name, 100 * std::abs(miss), miss > 0 ? "more" : "fewer"));
}

void add_constant_answers(const Comparison& comparison, std::vector<std::string>& warnings) {
  const StudyOutcome& study = comparison.study;
  const int decimals = metric_decimals(comparison);
  Groups on_every_seed;
  Groups on_some;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const VariantOutcome& variant = study.variants[i];
    const std::vector<int64_t>& seeds = comparison.variants[i].constant_seeds;
    if (seeds.empty() || !variant.same_as.empty()) continue;
    const std::string flag = strf("no better than a constant answer, whose {} is {}", study.metric,
                                  format_number(variant.constant_answer, decimals));
    if (seeds.size() == variant.runs.size()) {
      on_every_seed.add(flag, listed_title(variant));
    } else {
      on_some.add(flag,
                  strf("{} (seed{} {})", listed_title(variant), seeds.size() > 1 ? "s" : "", join_numbers(seeds)));
    }
  }
  on_every_seed.write(warnings);
  on_some.write(warnings);

  const VariantComparison& baseline = comparison.variants.front();
  const std::optional<double> constant = study.variants.front().constant_answer;
  if (!constant || !baseline.summary.mean || !baseline.constant_seeds.empty() || study.variants.size() == 1) return;
  if (std::abs(*baseline.summary.mean - *constant) >= study.equivalent_within.value_or(0)) return;
  warnings.push_back(strf("compare.equivalent_within is so wide that a constant answer, whose {} is {}, is within it",
                          study.metric, format_number(constant, decimals)));
}

// "a (0.5×) and b (2×)"
std::string list_unequal(const Comparison& comparison, double (*amount)(const TrainingCost&)) {
  constexpr size_t kMostNamed = 12;
  const double usual = amount(comparison.variants.front().training);
  std::vector<std::string> names;
  for (size_t i = 1; i < comparison.variants.size() && usual > 0; ++i) {
    const double ratio = amount(comparison.variants[i].training) / usual;
    const bool is_known = ratio > 0 || comparison.study.variants[i].parameters > 0;
    if (is_known && std::abs(ratio - 1) > kEqualWithin)
      names.push_back(
          strf("{} ({}×)", listed_title(comparison.study.variants[i]), format_number(ratio, ratio < 0.1 ? 3 : 2)));
  }
  return list_of(names, kMostNamed);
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

void add_tuned_keys(const StudyOutcome& study, std::vector<std::string>& notes) {
  Groups groups;
  for (const VariantOutcome& variant : study.variants) {
    std::vector<std::string> settings;
    settings.reserve(variant.tuned_keys.size());
    for (const auto& [key, value] : variant.tuned_keys) settings.push_back(key + "=" + value);
    if (!settings.empty()) groups.add(strf("tuned to {}.", join(settings)), listed_title(variant));
  }
  groups.write(notes);
}

// One note for each reason, since a failed baseline or a single seed gives every variant the same one.
void add_reasons(const Comparison& comparison, std::vector<std::string>& notes) {
  Groups groups;
  for (size_t i = 0; i < comparison.variants.size(); ++i) {
    const VariantOutcome& variant = comparison.study.variants[i];
    const std::string& reason = comparison.variants[i].reason;
    if (!reason.empty() && reason != variant.incomparable) groups.add(reason + ".", listed_title(variant));
  }
  const auto add = [&](const std::string& reason, const std::string& name) {
    if (!reason.empty()) groups.add(reason + ".", name);
  };
  for (const PairComparison& pair : comparison.pairs) {
    if (pair.reference != 0) add(pair.reason, pair_title(comparison, pair));
  }
  for (const Effect& effect : comparison.effects) add(effect.reason, "the effect of " + effect.name);
  for (const Trend& trend : comparison.trends) add(trend.reason, "the " + trend_title(trend));
  groups.write(notes);
}

using Lines = std::vector<std::string>;

// What `describe` says of each setting: each line once, after the names of the settings that have it, unless all do.
Lines of_each_setting(const Comparison& comparison, Lines (*describe)(const Comparison&)) {
  Lines lines;
  std::map<std::string, std::vector<std::string>> owners;
  for (const Comparison& setting : comparison.settings) {
    for (const std::string& line : describe(setting)) {
      if (!owners.contains(line)) lines.push_back(line);
      owners[line].push_back(setting.study.setting);
    }
  }
  for (std::string& line : lines) {
    if (owners.at(line).size() < comparison.settings.size()) line = strf("[{}] {}", join(owners.at(line), "; "), line);
  }
  return lines;
}

// A study's own warnings and notes may already hold its settings'.
void add_new_lines(Lines& lines, const Lines& more) {
  std::set<std::string> known(lines.begin(), lines.end());
  for (const std::string& line : more) {
    if (known.insert(line).second) lines.push_back(line);
  }
}

Lines notes_on_runs(const Comparison& comparison) {
  Lines notes = of_each_setting(comparison, notes_on_runs);
  for (size_t i = 0; comparison.settings.empty() && i < comparison.variants.size(); ++i)
    add_run_notes(comparison.study.variants[i], comparison.variants[i].counted, notes);
  Lines reasons;
  add_reasons(comparison, reasons);
  add_new_lines(notes, reasons);
  return notes;
}

Lines notes_on_models(const Comparison& comparison) {
  if (!comparison.settings.empty()) return of_each_setting(comparison, notes_on_models);
  const StudyOutcome& study = comparison.study;
  Lines notes;
  add_tuned_keys(study, notes);
  for (const VariantOutcome& variant : study.variants) {
    if (!variant.parameter_gap) continue;
    const int64_t gap = *variant.parameter_gap;
    notes.push_back(gap == 0 ? strf("{} matches the baseline's parameters exactly.", variant.title())
                             : strf("{} was matched to the baseline's size, and has {} {}.", variant.title(),
                                    count_of(std::abs(gap), "parameter"), gap > 0 ? "more" : "fewer"));
  }
  for (const ReferenceOutcome& reference : study.references) {
    const std::string& words = reference.description;
    notes.push_back(strf("The reference {} is not tested{}{}{}", reference.name, words.empty() ? "" : ": ", words,
                         words.ends_with('.') ? "" : "."));
  }
  return notes;
}

void add_refusals(const Comparison& comparison, Lines& notes) {
  if (!comparison.scaling) return;
  Groups groups;
  for (const ScalingFit& fit : comparison.scaling->fits) {
    for (size_t i = 0; i < fit.variants.size(); ++i) {
      if (fit.variants[i].refusal.empty()) continue;
      groups.add(strf("no fit against compute, since {}.", fit.variants[i].refusal),
                 listed_title(comparison.study.variants[i]));
    }
  }
  for (const IsoFlopCurve& curve : comparison.scaling->iso_flops) {
    if (curve.refusal.empty()) continue;
    groups.add(strf("no best size, since {}.", curve.refusal),
               strf("{} at {} FLOPs", title_of_variant(comparison.study, curve.variant), human_count(curve.flops)));
  }
  groups.write(notes);
}

Lines missed_matches(const Comparison& comparison) {
  Lines warnings = of_each_setting(comparison, missed_matches);
  for (const VariantOutcome& variant : comparison.study.variants)
    add_missed_match(variant, comparison.study.variants.front().parameters, warnings);
  return warnings;
}

Lines warnings_of_metric(const Comparison& comparison) {
  if (!comparison.settings.empty()) return of_each_setting(comparison, warnings_of_metric);
  Lines warnings;
  Groups incomparable;
  for (const VariantOutcome& variant : comparison.study.variants) {
    if (!variant.incomparable.empty()) incomparable.add(variant.incomparable, listed_title(variant));
  }
  incomparable.write(warnings);
  add_constant_answers(comparison, warnings);
  return warnings;
}

constexpr const char* kOptimisticSplit =
    "The validation split also chose the checkpoints, so these values are optimistic; set data.test for an unbiased "
    "estimate.";

}  // namespace

std::vector<std::string> describe_warnings(const Comparison& comparison) {
  Lines warnings = warnings_of_metric(comparison);
  std::ranges::move(missed_matches(comparison), std::back_inserter(warnings));
  std::ranges::copy(comparison.study.warnings, std::back_inserter(warnings));
  add_new_lines(warnings, of_each_setting(comparison, [](const Comparison& each) { return each.study.warnings; }));
  return warnings;
}

std::vector<std::string> describe_unequal_training(const Comparison& comparison) {
  if (!comparison.settings.empty()) return of_each_setting(comparison, describe_unequal_training);
  std::vector<std::string> sentences;
  const auto add = [&](std::string_view unit, const std::string& names) {
    if (!names.empty()) sentences.push_back(strf("Training {} differ from the baseline's: {}.", unit, names));
  };
  add(comparison.variants.front().training.unit(),
      list_unequal(comparison, [](const TrainingCost& cost) { return cost.amount(); }));
  add("FLOPs", list_unequal(comparison, [](const TrainingCost& cost) { return cost.flops; }));
  return sentences;
}

std::vector<std::string> describe_caveats(const Comparison& comparison) {
  const StudyOutcome& study = comparison.study;
  std::vector<std::string> caveats;
  if (study.synthetic) caveats.emplace_back("The data is synthetic.");
  if (study.split_chose_checkpoints) caveats.emplace_back(kOptimisticSplit);
  std::ranges::move(describe_unequal_training(comparison), std::back_inserter(caveats));
  return caveats;
}

std::vector<std::string> describe_notes(const Comparison& comparison) {
  Lines notes = describe_caveats(comparison);
  std::ranges::move(notes_on_runs(comparison), std::back_inserter(notes));
  add_refusals(comparison, notes);
  std::ranges::move(notes_on_models(comparison), std::back_inserter(notes));
  std::ranges::copy(comparison.study.notes, std::back_inserter(notes));
  add_new_lines(notes, of_each_setting(comparison, [](const Comparison& each) { return each.study.notes; }));
  return notes;
}

std::vector<std::string> describe_further(const Comparison& further) {
  std::vector<std::string> notes = warnings_of_metric(further);
  for (std::string& note : notes) note += '.';
  if (further.study.split_chose_checkpoints) notes.emplace_back(kOptimisticSplit);
  std::ranges::move(notes_on_runs(further), std::back_inserter(notes));
  return notes;
}

std::string describe_all_caveats(const Comparison& comparison) {
  std::vector<std::string> sentences = describe_warnings(comparison);
  std::ranges::move(describe_notes(comparison), std::back_inserter(sentences));
  for (std::string& sentence : sentences) {
    if (!sentence.ends_with('.')) sentence += '.';
  }
  return join(sentences, " ");
}

}  // namespace ablate
