#include "ablate/study/compare/compare_runs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "ablate/base/log.h"
#include "ablate/data/readers/readers.h"
#include "ablate/stats/compare.h"
#include "ablate/study/compare/compared_metrics.h"
#include "ablate/study/compare/listed_runs.h"
#include "ablate/study/compare/named_design.h"
#include "ablate/study/design/grid_cells.h"
#include "ablate/study/design/settings.h"
#include "ablate/study/outputs.h"
#include "ablate/study/plan/seed_limits.h"
#include "ablate/study/reports.h"

namespace ablate {
namespace {

using CellRuns = std::vector<const ListedRun*>;
using RunsByVariant = std::map<std::string, CellRuns>;

Table read_runs_table(const CompareRequest& request) {
  if (fs::exists(fs::path(request.file) / "study.json"))
    reject("{0} is a study's folder; `ablate report {0}` compares its runs", request.file);
  TableOptions form = request.form;
  form.expected = {"variant", "seed", "setting", request.metric};
  Table table = read_table(request.file, form);
  for (const std::string& note : table.notes) log_warning("{}", note);
  if (!table.has_header)
    reject("{} has no header; its first line must name the columns: variant, seed and the metrics", table.source);
  return table;
}

std::vector<std::string> names_in_order(const ListedRuns& runs, std::string ListedRun::* member) {
  std::vector<std::string> names;
  for (const ListedRun& run : runs.all) {
    if (std::ranges::count(names, run.*member) == 0) names.push_back(run.*member);
  }
  return names;
}

void put_baseline_first(std::vector<std::string>& variants, const std::string& asked, std::vector<std::string>& notes) {
  const auto found = std::ranges::find(variants, fold_name(asked.empty() ? "baseline" : asked), fold_name);
  if (found != variants.end()) {
    std::rotate(variants.begin(), found, found + 1);
  } else if (asked.empty()) {
    notes.push_back(strf("The baseline is {}, the file's first variant; --baseline names another.", variants.front()));
  } else {
    reject("--baseline: the file has no variant '{}'; {}", asked, suggest(asked, variants));
  }
}

// Two names that are nearly the same and share no seed may be one variant, mistyped.
void warn_of_near_names(const ListedRuns& runs, std::vector<std::string>& warnings) {
  std::map<std::string, std::set<int64_t>> seeds;
  for (const ListedRun& listed : runs.all) seeds[listed.variant].insert(listed.run.seed);
  std::map<std::string, std::string> firsts;
  for (const auto& [name, own] : seeds) {
    const std::string& first =
        firsts.try_emplace(fold_column_name(name.substr(0, name.find_last_not_of('.') + 1)), name).first->second;
    if (std::ranges::find_first_of(own, seeds.at(first)) == own.end())
      warnings.push_back(strf("'{}' and '{}' count as two variants; if they are one, write it one way", first, name));
  }
}

double mean_amount(const CellRuns& runs, std::optional<double> ListedRun::* member) {
  PairedMoments moments;
  for (const ListedRun* listed : runs) {
    if (listed->*member && listed->run.state == RunState::kFinished) moments.add(*(listed->*member));
  }
  return moments.summary().mean.value_or(0);
}

VariantOutcome variant_of_runs(const std::string& name, const CellRuns& runs, const std::string& metric) {
  constexpr double kMostParameters = 1e18;
  VariantOutcome variant = {.name = name};
  variant.parameters = std::llround(std::min(mean_amount(runs, &ListedRun::parameters), kMostParameters));
  variant.training.flops = mean_amount(runs, &ListedRun::flops);
  for (const ListedRun* listed : runs) {
    RunOutcome& run = variant.runs.emplace_back(listed->run);
    run.value = run.metrics.at(metric);
    if (!run.value && run.state == RunState::kFinished)
      run.note = strf("line {} has no number for {}.", listed->where.line, metric);
    variant.same_as = listed->same_as;
    if (!listed->incomparable.empty()) variant.incomparable = listed->incomparable;
  }
  std::ranges::sort(variant.runs, {}, &RunOutcome::seed);
  return variant;
}

// The file may have been edited since ablate wrote it.
void check_twins(std::vector<VariantOutcome>& variants) {
  const auto results = [](const RunOutcome& run) { return std::tie(run.seed, run.state, run.metrics); };
  for (VariantOutcome& variant : variants) {
    if (variant.same_as.empty()) continue;
    const auto owner = std::ranges::find(variants, variant.same_as, &VariantOutcome::name);
    if (owner == variants.end() || !owner->same_as.empty() ||
        !std::ranges::equal(variant.runs, owner->runs, {}, results, results))
      variant.same_as.clear();
  }
}

// Welch's test cannot allow for the overlap of folds.
void check_folds_pair(const StudyOutcome& setting, const VariantOutcome& first, const std::string& file) {
  for (const VariantOutcome& variant : setting.variants) {
    if (variant.runs.empty() || std::ranges::equal(variant.runs, first.runs, {}, &RunOutcome::seed, &RunOutcome::seed))
      continue;
    reject("{}: {}{} has other folds or seeds than {}; with a column of folds, all must have the same", file,
           variant.name, setting.setting.empty() ? "" : " in " + setting.setting, first.name);
  }
}

void read_seed_range(const std::string& text, Design& design) {
  const std::vector<std::string> bounds = split(text, ',');
  if (bounds.size() == 2) {
    design.min_seeds = parse_integer(trim(bounds[0])).value_or(0);
    design.max_seeds = parse_integer(trim(bounds[1])).value_or(0);
  }
  if (design.min_seeds < kFewestTestedSeeds || design.max_seeds <= design.min_seeds ||
      design.max_seeds > kMostAdaptiveSeeds)
    reject("--seeds {}: give the fewest and the most, from {} to {}, as in 3,12", text, kFewestTestedSeeds,
           kMostAdaptiveSeeds);
  if (design.folds > 0) reject("--seeds: the file has folds, which cannot be tested one by one; drop the flag");
}

// A sequential test looks at the same seeds of every variant, in ascending order.
void check_looks(const std::vector<const StudyOutcome*>& settings, const Design& design) {
  std::vector<int64_t> order;
  for (const StudyOutcome* setting : settings) {
    for (const VariantOutcome& variant : setting->variants) {
      const int64_t count = std::ssize(variant.runs);
      if (count < design.min_seeds || count > design.max_seeds) {
        reject("--seeds: {} has {}, and each variant must have {} to {}", variant.name, count_of(count, "seed"),
               design.min_seeds, design.max_seeds);
      }
      for (size_t i = 0; i < variant.runs.size(); ++i) {
        if (i == order.size()) order.push_back(variant.runs[i].seed);
        if (order[i] == variant.runs[i].seed) continue;
        reject("--seeds: {} has seed {} where another has seed {}; all must take the same seeds, the lowest first",
               variant.name, variant.runs[i].seed, order[i]);
      }
    }
  }
}

// `whole` has the variants' names, and no runs yet.
StudyOutcome setting_of_runs(StudyOutcome whole, const std::string& name, const ListedRuns& runs,
                             const ComparedMetrics& metrics) {
  StudyOutcome setting = std::move(whole);
  const MetricColumn& metric = metrics.by_setting.contains(name) ? metrics.by_setting.at(name) : metrics.main;
  setting.setting = name;
  setting.metric = metric.name;
  setting.higher_is_better = metric.higher_is_better;
  if (metric.name != metrics.main.name) setting.equivalent_within.reset();
  RunsByVariant by_variant;
  for (const ListedRun& run : runs.all) {
    if (run.setting == name) by_variant[run.variant].push_back(&run);
  }
  for (VariantOutcome& variant : setting.variants)
    variant = variant_of_runs(variant.name, by_variant[variant.name], metric.name);
  check_twins(setting.variants);
  for (const MetricColumn& further : metrics.also) {
    if (further.name == metric.name) continue;
    FurtherMetric added = {.name = further.name, .higher_is_better = further.higher_is_better, .featured = true};
    added.constant_answers.resize(setting.variants.size());
    for (const VariantOutcome& variant : setting.variants) added.incomparable.push_back(variant.incomparable);
    setting.also.push_back(std::move(added));
  }
  return setting;
}

StudyOutcome outline_of_request(const CompareRequest& request, const ListedRuns& runs,
                                const std::vector<std::string>& variants) {
  if (request.alpha < 1e-6 || request.alpha > 0.5) reject("--alpha is {}; give a level such as 0.05", request.alpha);
  StudyOutcome study = {.name = fs::path(request.file).stem(), .split = "", .alpha = request.alpha};
  if (request.equivalent_within > 0) study.equivalent_within = request.equivalent_within;
  study.design.made_elsewhere = true;
  study.design.folds = runs.folds;
  if (!request.seeds.empty()) read_seed_range(request.seeds, study.design);
  if (!request.ladder.empty()) study.design.pairs = ladder_named(request.ladder, variants);
  for (const std::string& text : request.pairs) study.design.pairs.push_back(pair_named(text, variants));
  for (const std::string& name : variants) study.variants.push_back({.name = name});
  return study;
}

void add_settings_of_runs(Manifest& manifest, const std::vector<std::string>& names, const ListedRuns& runs,
                          const ComparedMetrics& metrics, const std::string& file) {
  const StudyOutcome plain = manifest.outline;
  StudyOutcome& whole = manifest.outline;
  const std::vector<std::vector<std::string>> levels = levels_of_settings(names);
  whole.design.axes = axes_of_levels(levels);
  for (size_t i = 0; i < names.size(); ++i) {
    StudyOutcome setting = setting_of_runs(plain, names[i], runs, metrics);
    setting.levels = levels[i];
    if (setting.variants.front().runs.empty()) {
      reject("{}: the setting '{}' has no runs of the baseline, {}; add them, or remove the setting's rows", file,
             names[i], plain.variants.front().name);
    }
    describe_grid(manifest.provenance, setting);
    Manifest& part = manifest.settings.emplace_back();
    part.outline = setting;
    part.provenance = manifest.provenance;
    whole.settings.push_back(std::move(setting));
  }
  whole.metric = whole.settings.front().metric;
  whole.higher_is_better = whole.settings.front().higher_is_better;
}

}  // namespace

Manifest read_runs_file(const CompareRequest& request) {
  const Table table = read_runs_table(request);
  const ComparedMetrics metrics(request, table);
  const ListedRuns runs = list_runs(table, metrics.columns);
  std::vector<std::string> notes = runs.notes;
  std::vector<std::string> variants = names_in_order(runs, &ListedRun::variant);
  put_baseline_first(variants, request.baseline, notes);
  const std::vector<std::string> settings = names_in_order(runs, &ListedRun::setting);
  for (const auto& [name, metric] : metrics.by_setting) {
    if (name.empty() || std::ranges::count(settings, name) == 0)
      reject("--metric-of: the file has no setting '{}'; {}", name, suggest(name, settings));
  }

  Manifest manifest;
  manifest.provenance.version = ABLATE_VERSION;
  if (std::string note = find_named_grid(variants, manifest.provenance); !note.empty()) notes.push_back(note);
  StudyOutcome& study = manifest.outline = outline_of_request(request, runs, variants);
  if (settings.front().empty()) {
    study = setting_of_runs(study, "", runs, metrics);
  } else {
    add_settings_of_runs(manifest, settings, runs, metrics, table.source);
  }
  describe_grid(manifest.provenance, study);
  const std::vector<const StudyOutcome*> parts = settings_or_whole(study);
  for (size_t i = 0; runs.folds > 0 && i < parts.size(); ++i)
    check_folds_pair(*parts[i], parts.front()->variants.front(), table.source);
  if (study.design.min_seeds > 0) check_looks(parts, study.design);
  study.warnings = metrics.warnings;
  warn_of_near_names(runs, study.warnings);
  study.notes = std::move(notes);
  return manifest;
}

void write_compared_runs(const Manifest& runs, const std::string& location) {
  if (fs::is_regular_file(location)) reject("--out: {} is a file; name a folder, or use --output", location);
  const std::shared_ptr<Store> store = open_store(location);
  if (store->exists("study.json"))
    reject("--out: {} holds a study, whose report this would replace; name another folder", location);
  refuse_clashes(*store);
  const auto claim = store->claim("publish", true);
  write_reports(*store, runs, runs.outline);
}

}  // namespace ablate
