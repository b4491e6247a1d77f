#include "ablate/study/knockouts_job.h"

#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/knockout/analysis.h"
#include "ablate/knockout/pruning.h"
#include "ablate/report/format.h"
#include "ablate/study/run_folder.h"
#include "ablate/study/tuning.h"

namespace ablate {
namespace {

bool is_done(const Store& store, const StudyKnockout& entry, int64_t seed) {
  const Json record = read_knockout(store, entry.listing, seed);
  return !record.is_null() && !record.contains("crash");
}

// One knockout of one run.
class KnockoutJob : public Job {
 public:
  // `alike` is how many seeds need it, and `hash` is the run's.
  KnockoutJob(const Study& study, const StudyKnockout& entry, int64_t seed, std::string hash, int64_t alike,
              Store& store)
      : study_(study), entry_(entry), seed_(seed), hash_(std::move(hash)), alike_(alike), store_(store) {}

  std::string label() const override {
    return strf("knockout {} ({}) seed {}", printable(entry_.listing.name), entry_.listing.part, seed_);
  }
  std::string group() const override { return entry_.listing.digest; }
  double cost() const override {
    return entry_.knockout.measures_answers() ? static_cast<double>(entry_.knockout.sites.size()) : 1;
  }
  bool spreads(const Backend& backend) const override { return backend.hosts() > 1 || alike_ < backend.device_count(); }
  void prepare(const Workplace&) override {}

  // Its programs each take one device, so the other hosts of a slice only wait.
  void run(const Workplace& workplace) override {
    if (workplace.team.leads()) examine(workplace);
    workplace.team.meet();
  }

  void record_crash(const std::string& cause) override {
    write_knockout(store_, entry_.listing, seed_, {{"crash", cause}});
  }

 private:
  void examine(const Workplace& workplace) const {
    const double started = monotonic_seconds();
    const Variant& baseline = study_.baseline();
    const std::string run = run_folder(baseline.name, seed_);
    const std::string folder = entry_.listing.folder(seed_);
    const auto claim = store_.claim(entry_.listing.file(seed_, ""), true);
    if (is_done(store_, entry_, seed_)) return;
    if (stored_hash(store_, run) != hash_)
      reject("{} now holds another run; another `ablate run` with other settings is using this folder",
             store_.describe(run));
    // From here on the files beside it are no longer those of the older result.
    store_.remove(entry_.listing.file(seed_, ".json"));

    const SourceTensors tensors = study_.trains ? open_model(store_.local_path(run + "/model")).tensors
                                                : baseline.starting_tensors(*baseline.source);
    SubjectOptions options{baseline.config.train.precision == Precision::kBf16 ? DType::kBF16 : DType::kF32};
    if (workplace.mesh.size() == 1) options.only_device = workplace.mesh;
    const Subject subject(workplace.backend, baseline.model, tensors, options);
    const Tokenizer& tokenizer = *baseline.data->tokenizer;
    const Json record = run_knockout(subject, tokenizer, entry_.knockout, entry_.with, *entry_.data,
                                     {&store_, folder + "/sweeps", [this] { return hash_; }});
    if (entry_.knockout.config.analysis == Analysis::kPruning) store_.remove(folder + "/model");
    if (entry_.knockout.config.prune > 0) {
      save_pruned(store_, folder + "/model", subject, pruned_sites(baseline.model, record), tokenizer,
                  baseline.source ? baseline.source->family : "");
    }
    write_knockout(store_, entry_.listing, seed_, record);
    log_info("{}: done in {}", label(), human_duration(monotonic_seconds() - started));
  }

  const Study& study_;
  const StudyKnockout& entry_;
  int64_t seed_;
  std::string hash_;
  int64_t alike_;
  Store& store_;
};

}  // namespace

Jobs knockout_jobs(const Study& study, const std::set<int64_t>& seeds, Store& store) {
  const Variant& baseline = study.baseline();
  const std::optional<double> lr = choose_rate(study, baseline, store).lr;
  Jobs jobs;
  if (!lr) return jobs;
  for (const StudyKnockout& entry : study.knockouts) {
    std::vector<int64_t> lacking;
    for (const int64_t seed : seeds) {
      const RunState state = read_run(store, run_folder(baseline.name, seed), baseline.run_hash(seed, *lr)).state;
      if (state == RunState::kFinished && !is_done(store, entry, seed)) lacking.push_back(seed);
    }
    for (const int64_t seed : lacking) {
      jobs.push_back(
          std::make_shared<KnockoutJob>(study, entry, seed, baseline.run_hash(seed, *lr), std::ssize(lacking), store));
    }
  }
  return jobs;
}

}  // namespace ablate
