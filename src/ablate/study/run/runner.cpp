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
#include "ablate/study/plan/run_memory.h"
#include "ablate/study/reports.h"
#include "ablate/study/run/knockouts_job.h"
#include "ablate/study/run/rendezvous.h"
#include "ablate/study/run/training_job.h"
#include "ablate/study/run/tuning.h"
#include "ablate/study/run_folder.h"

namespace ablate {
namespace {

using TrainingJobs = std::vector<std::shared_ptr<TrainingJob>>;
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
  TrainingJobs tuning_jobs(const Wanted& wanted) const {
    const TuneConfig& tune = study_.file.tune;
    TrainingJobs jobs;
    for (const auto& [index, seeds] : wanted) {
      for (const Trial& trial : trials_of(study_.variants[index], tune)) {
        for (const int64_t seed : tuning_seeds(tune)) {
          jobs.push_back(std::make_shared<TrainingJob>(study_, *trial.candidate, seed, trial.lr, *store_));
        }
      }
    }
    std::ranges::rotate(jobs, jobs.begin() + std::ssize(jobs) * options_.shard.index / options_.shard.count);
    return jobs;
  }

  TrainingJobs training_jobs(const Wanted& wanted) const {
    TrainingJobs jobs;
    for (const auto& [index, seeds] : wanted) {
      const Variant& variant = study_.variants[index];
      const ChosenRate rate = choose_rate(study_, variant, *store_);
      for (const int64_t seed : rate.lr ? seeds : std::set<int64_t>()) {
        jobs.push_back(std::make_shared<TrainingJob>(study_, variant, seed, *rate.lr, *store_));
      }
    }
    return jobs;
  }

  void run_earlier_stages(const TrainingJobs& jobs) const {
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

  // Before anything trains. An accelerator's memory is known only to the worker, so there each job checks for itself.
  void refuse_obvious_misfits(const TrainingJobs& jobs, int64_t cpu_devices) const {
    std::set<const Variant*> variants;
    for (const auto& job : jobs) variants.insert(&job->variant());
    for (const Variant* variant : variants) {
      const Placement placement = place(study_, *variant, {Platform::kCpu, cpu_devices});
      refuse_obvious_misfit(*variant, placement, cpu_memory(study_) / placement.devices);
    }
  }

  void carry_out(const TrainingJobs& jobs) {
    std::map<std::string, std::string> hashes;
    for (const auto& job : jobs) hashes[job->folder()] = job->hash();
    arrange_runs(*store_, hashes);
    TrainingJobs missing;
    for (const auto& job : jobs) job->is_done() && !job->needs_scoring() ? job->tidy() : missing.push_back(job);
    const int64_t cpu_devices = cpu_devices_for_runs(study_, options_.devices, std::ssize(missing));
    if (options_.platform == Platform::kCpu) refuse_obvious_misfits(missing, cpu_devices);
    run_earlier_stages(missing);
    supervise({missing.begin(), missing.end()}, backend_options(std::ssize(missing), cpu_devices));
  }

  void evaluate(const Wanted& wanted) {
    const Jobs jobs = evaluation_jobs(study_, wanted, *store_);
    if (jobs.empty()) return;
    publish(true);
    const int64_t count = std::ssize(jobs);
    supervise(jobs, backend_options(count, cpu_devices_for_runs(study_, options_.devices, count)));
  }

  // The comparison is published first, since a sweep may take longer than the training did.
  void knock_out(const std::set<int64_t>& seeds) {
    const Jobs jobs = knockout_jobs(study_, seeds, *store_);
    if (jobs.empty()) return;
    publish(true);
    const int64_t count = std::ssize(jobs);
    supervise(jobs, backend_options(count, cpu_devices_for_knockouts(study_, options_.devices, count)));
  }

  BackendOptions backend_options(int64_t jobs, int64_t cpu_devices) const {
    BackendOptions backend = {options_.platform, options_.platform == Platform::kCpu ? cpu_devices : options_.devices};
    if (options_.host.count > 1 && jobs > 0)
      backend.rendezvous = meet_in(store_, options_.host.index, options_.host.count);
    return backend;
  }

  Study study_;
  RunOptions options_;
  std::shared_ptr<Store> store_;
  bool has_texts_ = false;
};

}  // namespace

Share Share::parse(const std::string& text, const std::string& flag) {
  if (text.empty()) return {};
  const std::vector<std::string> parts = split(text, '/');
  const Share share = {parse_integer(parts.front()).value_or(-1), parse_integer(parts.back()).value_or(0)};
  if (parts.size() != 2 || share.index < 0 || share.index >= share.count) {
    reject("{} must be I/N with I from 0 to N - 1, such as 0/4, not '{}'", flag, text);
  }
  return share;
}

StudyOutcome run_study(const Study& study, const RunOptions& options) {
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
