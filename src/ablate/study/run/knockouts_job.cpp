#include "ablate/study/run/knockouts_job.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/knockout/loaded_model.h"
#include "ablate/knockout/saved_sweep.h"
#include "ablate/models/size.h"
#include "ablate/report/format.h"
#include "ablate/study/design/parts.h"
#include "ablate/study/run/run_weights.h"
#include "ablate/study/run/tuning.h"
#include "ablate/study/run_folder.h"

namespace ablate {
namespace {

bool is_done(const Store& store, const StudyKnockout& entry, int64_t seed) {
  const Json record = read_knockout(store, entry.listing, seed);
  return !record.is_null() && !record.contains("crash");
}

double flops_of(const StudyKnockout& entry, const Architecture& model) {
  const Split& split = entry.data->scored.split;
  return entry.knockout.config.analysis->passes(entry.knockout, model) * static_cast<double>(split.size()) *
         forward_flops(model, divide_up(std::ssize(split.ids), split.size()));
}

DType compute_type(const Variant& variant) { return compute_dtype(variant.config.train.precision); }

// One knockout of one run.
class KnockoutJob : public Job {
 public:
  // `alike` is how many seeds need it, and `hash` is the run's.
  KnockoutJob(const Study& study, const StudyKnockout& entry, int64_t seed, std::string hash, int64_t alike,
              Store& store)
      : study_(study),
        entry_(entry),
        seed_(seed),
        hash_(std::move(hash)),
        alike_(alike),
        store_(store),
        cost_(flops_of(entry, study.baseline().model)) {}

  std::string label() const override {
    return in_setting(study_,
                      strf("knockout {} ({}) seed {}", printable(entry_.listing.name), entry_.listing.part, seed_));
  }
  std::string program_key() const override { return entry_.listing.digest; }
  double cost() const override { return cost_; }
  bool spreads(const Backend& backend) const override { return backend.hosts() > 1 || alike_ < backend.device_count(); }
  void prepare(const JobContext&) override {}

  // Its programs each take one device, so the other hosts of a slice only wait.
  void run(const JobContext& context) override {
    if (context.process_group.leads()) examine(context);
    context.process_group.barrier();
  }

  void record_crash(const std::string& cause) override { write_knockout_crash(store_, entry_.listing, seed_, cause); }

 private:
  // A model that is only examined is read from its own files, which may have been overwritten since.
  void check_source() const {
    if (!study_.trains) check_source_files(study_.baseline());
  }

  void examine(const JobContext& context) const {
    const double started = monotonic_seconds();
    const Variant& baseline = study_.baseline();
    const std::string run = run_folder(baseline.name, seed_);
    const std::string folder = entry_.listing.folder(seed_);
    const auto claim = store_.claim(entry_.listing.file(seed_, ""), true);
    if (is_done(store_, entry_, seed_)) return;
    if (stored_hash(store_, run) != hash_)
      reject("{} now holds another run; another `ablate run` with other settings is using this folder",
             store_.describe(run));
    std::unique_ptr<AnalysisResult> result = make_way_for(store_, entry_.listing, seed_);
    const std::string unfinished = entry_.listing.file(seed_, "-unfinished");

    const SourceTensors tensors = final_tensors_of(study_, baseline, seed_, store_);
    LoadOptions options{compute_type(baseline)};
    if (context.mesh.size() == 1) options.only_device = context.mesh;
    const LoadedModel loaded(context.backend, baseline.model, tensors, options);
    const Tokenizer& tokenizer = *baseline.data->tokenizer;
    const SweepStorage storage = {&store_, unfinished, [this] { return hash_; }};
    if (!result) result = run_analysis({loaded, tokenizer, entry_.knockout, entry_.with, *entry_.data, storage});
    if (entry_.knockout.needs.can_prune) store_.remove(folder + "/model");
    if (entry_.knockout.needs.prunes) {
      save_pruned(store_, folder + "/model", loaded, result->pruned_sites(), tokenizer,
                  baseline.source ? baseline.source->family : "");
    }
    store_.remove(unfinished);
    check_source();
    write_knockout(store_, entry_.listing, seed_, *result);
    log_info("{}: done in {}", label(), human_duration(monotonic_seconds() - started));
  }

  const Study& study_;
  const StudyKnockout& entry_;
  int64_t seed_;
  std::string hash_;
  int64_t alike_;
  Store& store_;
  double cost_;
};

bool wrote_model(const std::string& part) {
  return std::ranges::any_of(Analysis::registry().entries(), [&](const auto& entry) {
    return entry.name == part && entry.make(nullptr)->needs().can_prune;
  });
}

// What an entry no longer asks for must not lie beside its current results.
void set_aside_unlisted(const Study& study, int64_t seed, Store& store) {
  std::map<std::string, std::set<std::string>> parts_by_folder;
  for (const StudyKnockout& entry : study.knockouts)
    parts_by_folder[entry.listing.folder(seed)].insert(entry.listing.part);
  for (const StudyKnockout& entry : study.knockouts) {
    const auto parts = parts_by_folder.extract(entry.listing.folder(seed));
    if (parts.empty()) continue;
    for (const fs::path key : store.list(parts.key())) {
      if (key.parent_path() != parts.key() || key.extension() != ".json" || parts.mapped().contains(key.stem()) ||
          !names_analysis_or_replacement(key.stem()))
        continue;
      if (wrote_model(key.stem())) store.remove(parts.key() + "/model");
      make_way_for(store, {entry.listing.name, key.stem()}, seed);
    }
  }
}

}  // namespace

Jobs knockout_jobs(const Study& study, const std::set<int64_t>& seeds, Store& store) {
  const Variant& baseline = study.baseline();
  const std::optional<double> lr = choose_rate(study, baseline, store).lr;
  Jobs jobs;
  if (!lr) return jobs;
  for (const int64_t seed : seeds) set_aside_unlisted(study, seed, store);
  for (const StudyKnockout& entry : study.knockouts) {
    std::vector<RunKey> lacking = baseline.run_keys({seeds.begin(), seeds.end()}, lr);
    std::erase_if(lacking, [&](const RunKey& key) {
      return read_run(store, run_folder(baseline.name, key.seed), key.hash).state != RunState::kFinished ||
             is_done(store, entry, key.seed);
    });
    for (const RunKey& key : lacking)
      jobs.push_back(std::make_shared<KnockoutJob>(study, entry, key.seed, key.hash, std::ssize(lacking), store));
  }
  return jobs;
}

std::vector<KnockoutPlan> plan_knockouts(const Study& study, const Store& store) {
  const Variant& baseline = study.baseline();
  const std::optional<double> lr = choose_rate(study, baseline, store).lr;
  std::vector<KnockoutPlan> plans;
  plans.reserve(study.knockouts.size());
  for (const StudyKnockout& entry : study.knockouts) {
    const int64_t left = std::ranges::count_if(baseline.run_keys(study.file.seeds, lr), [&](const RunKey& key) {
      const RunRecord run = read_run(store, run_folder(baseline.name, key.seed), key.hash);
      return run.state == RunState::kFinished ? !is_done(store, entry, key.seed) : !run.is_done();
    });
    plans.push_back({entry.listing.name, entry.listing.part, std::ssize(entry.knockout.sites),
                     entry.data->scored.split.size(), left,
                     static_cast<double>(left) * flops_of(entry, baseline.model)});
  }
  return plans;
}

std::vector<PlannedProgram> knockout_programs(const Study& study, const StudyKnockout& entry, Platform platform,
                                              int64_t devices) {
  const Variant& baseline = study.baseline();
  const std::vector<Parameter> parameters = parameters_of(baseline.model);
  std::map<std::string, PlannedProgram> by_digest;  // like layers share a program
  const auto list = [&](const Computation& computation, bool kept) {
    const Module module = to_stablehlo(computation);
    const auto [planned, is_new] = by_digest.try_emplace(module.digest);
    planned->second.kept += kept ? 1 : 0;
    if (!is_new) return;
    planned->second.build = [computation] { return computation; };
    for (const Parameter& parameter : parameters) {
      if (std::ranges::count(module.inputs, parameter.name, &Port::name) == 0)
        planned->second.also_held += byte_size(DType::kF32) * parameter.count();
    }
  };
  const bool spreads = std::ssize(study.file.seeds) < devices;
  const LoadedModel loaded(platform, spreads ? devices : 1, baseline.model, compute_type(baseline), list);
  run_analysis({loaded, *baseline.data->tokenizer, entry.knockout, entry.with, *entry.data, {}});
  std::vector<PlannedProgram> programs;
  programs.reserve(by_digest.size());
  for (const auto& [digest, program] : by_digest) programs.push_back(program);
  return programs;
}

}  // namespace ablate
