#include "ablate/study/run/runner.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ablate/base/log.h"
#include "ablate/report/caveats.h"
#include "ablate/report/format.h"
#include "ablate/study/evaluate/jobs.h"
#include "ablate/study/outline.h"
#include "ablate/study/plan/placement.h"
#include "ablate/study/reports.h"
#include "ablate/study/run/knockouts_job.h"
#include "ablate/study/run/tuning.h"
#include "ablate/study/run_folder.h"
#include "ablate/study/study_kind.h"

namespace ablate {
namespace {

// Variants by index, each with some seeds.
using Wanted = std::map<size_t, std::set<int64_t>>;

class Runner {
 public:
  Runner(Study study, const RunOptions& options)
      : study_(std::move(study)), options_(options), store_(open_store(study_.out)) {}

  // This shard's runs.
  Wanted own_share() const {
    Wanted wanted;
    int64_t count = 0;
    for (size_t index = 0; index < study_.variants.size(); ++index) {
      if (study_.variants[index].same_as) continue;
      for (const int64_t seed : study_.file.seeds) {
        if (count++ % options_.shard.count == options_.shard.index) wanted[index].insert(seed);
      }
    }
    return wanted;
  }

  StudyOutcome run(const Wanted& wanted) {
    const std::string name =
        strf("shard-{}-of-{}-host-{}", options_.shard.index, options_.shard.count, options_.host.index);
    std::unique_ptr<Claim> claim = store_->claim(name, false);
    if (!claim) {
      log_info("another `ablate run` is working in {}; waiting for it to end", study_.out);
      claim = store_->claim(name, true);
    }
    for (const std::string& warning : describe_warnings(compare_variants(publish(false))))
      log_warning("{}", printable(warning));
    if (study_.file.tune.searches()) {
      carry_out(tuning_jobs(wanted));
      study_ = with_tuned_keys(study_);
      publish(false);
    }
    carry_out(training_jobs(wanted));
    evaluate(wanted);
    if (wanted.contains(0)) knock_out(wanted.at(0));
    return publish(true);
  }

 private:
  bool leads() const { return options_.host.index == 0; }

  // Shards take turns, and each records all that the folder holds by then, so the last leaves it complete.
  StudyOutcome publish(bool with_report) {
    const auto claim = store_->claim("publish", true);
    if (fixed_precision(*store_).value_or(study_.automatic_precision) != study_.automatic_precision)
      fail("a machine with other hardware has just fixed the precision of {}; run the same command again", study_.out);
    const Manifest manifest = outline_of(with_tuned_keys(study_), *store_);
    StudyOutcome outcome = read_outcome(*store_, manifest);
    if (!leads()) return outcome;
    store_->sweep("study.json");
    if (!std::exchange(has_texts_, true)) {
      write_texts(*store_, study_);
      keep_damaged_manifest(*store_);
    }
    const auto before = store_->read("study.json");
    write_manifest(*store_, manifest);
    // A report of the study as it was before a change must not pass for this one's.
    if (with_report || (before != store_->read("study.json") && store_->exists("results.json")))
      write_reports(*store_, manifest, outcome);
    return outcome;
  }

  // Shards that need the same search start at different places in it, and then find the rest done.
  RunJobs tuning_jobs(const Wanted& wanted) const {
    const TuneConfig& tune = study_.file.tune;
    RunJobs jobs;
    for (const auto& [index, seeds] : wanted) {
      for (const Trial& trial : trials_of(study_.variants[index], tune)) {
        for (const int64_t seed : tuning_seeds(tune)) {
          jobs.push_back(kind_of(study_).job(study_, *trial.candidate, seed, trial.lr, *store_));
        }
      }
    }
    std::ranges::rotate(jobs, jobs.begin() + std::ssize(jobs) * options_.shard.index / options_.shard.count);
    return jobs;
  }

  RunJobs training_jobs(const Wanted& wanted) const {
    RunJobs jobs;
    for (const auto& [index, seeds] : wanted) {
      const Variant& variant = study_.variants[index];
      const ChosenRate rate = choose_rate(study_, variant, *store_);
      for (const int64_t seed : rate.lr ? seeds : std::set<int64_t>()) {
        jobs.push_back(kind_of(study_).job(study_, variant, seed, *rate.lr, *store_));
      }
    }
    return jobs;
  }

  void run_earlier_stages(const RunJobs& jobs) const {
    std::vector<std::pair<const Study*, Wanted>> stages;
    for (const auto& job : jobs) {
      const Variant& variant = job->variant();
      if (!variant.stage) continue;
      auto stage = std::ranges::find(stages, variant.stage.get(), &std::pair<const Study*, Wanted>::first);
      if (stage == stages.end()) stage = stages.insert(stage, {variant.stage.get(), {}});
      stage->second[variant.stage_variant].insert(job->stage_seed());
    }
    for (const auto& [stage, wanted] : stages) {
      log_info("first the study {}, in {}", printable(stage->file.name), stage->out);
      Runner(*stage, options_).run(wanted);
    }
  }

  void carry_out(const RunJobs& jobs) {
    std::map<std::string, std::string> hashes;
    for (const auto& job : jobs) hashes[job->folder()] = job->hash();
    arrange_runs(*store_, hashes);
    RunJobs missing;
    for (const auto& job : jobs) job->is_done() && !job->needs_scoring() ? job->tidy() : missing.push_back(job);
    if (missing.empty()) return;
    kind_of(study_).check(missing, options_);
    run_earlier_stages(missing);
    kind_of(study_).carry_out(missing, options_);
  }

  void evaluate(const Wanted& wanted) {
    const Jobs jobs = evaluation_jobs(study_, wanted, *store_);
    if (jobs.empty()) return;
    publish(true);
    supervise(jobs, options_.backend(study_.out, cpu_devices_for_runs(study_, options_.devices, std::ssize(jobs))));
  }

  // The comparison is published first, since a sweep may take longer than the training did.
  void knock_out(const std::set<int64_t>& seeds) {
    const Jobs jobs = knockout_jobs(study_, seeds, *store_);
    if (jobs.empty()) return;
    publish(true);
    supervise(jobs,
              options_.backend(study_.out, cpu_devices_for_knockouts(study_, options_.devices, std::ssize(jobs))));
  }

  Study study_;
  RunOptions options_;
  std::shared_ptr<Store> store_;
  bool has_texts_ = false;
};

}  // namespace

StudyOutcome run_study(const Study& study, const RunOptions& options) {
  if (study.runs_command() && options.host.count > 1)
    reject("--host spreads one run over hosts, and a run of `command` takes one device; spread the runs with --shard");
  for (const Variant& variant : study.variants) {
    const Parallel mode = variant.config.train.parallel;
    if (options.host.count > 1 && mode != Parallel::kData && mode != Parallel::kSharded) {
      reject_at(variant.locations.of("train.parallel"),
                "--host spreads one run over hosts, so set train.parallel to data or sharded; or spread the runs with "
                "--shard");
    }
  }
  Runner runner(study, options);
  return runner.run(runner.own_share());
}

}  // namespace ablate
