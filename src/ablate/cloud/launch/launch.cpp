#include "ablate/cloud/launch/launch.h"

#include <algorithm>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/cloud/containers.h"
#include "ablate/cloud/interruption.h"
#include "ablate/cloud/launch/attendant.h"
#include "ablate/cloud/launch/cargo.h"
#include "ablate/cloud/launch/estimate.h"
#include "ablate/cloud/launch/host.h"
#include "ablate/cloud/remote/mail.h"
#include "ablate/io/hub_settings.h"
#include "ablate/runtime/plugins.h"
#include "ablate/study/data_overview.h"
#include "ablate/study/manifest.h"
#include "ablate/study/outputs.h"
#include "ablate/study/runner.h"

namespace ablate::cloud {
namespace {

bool looks_like_type(const std::string& text) {
  const std::vector<std::string> parts = split(text, '-');
  const bool has_family = text.starts_with("tpu7") || (text.starts_with('v') && parse_integer(text.substr(1, 1)));
  return has_family && (parts.size() == 1 || (parts.size() == 2 && parse_integer(parts[1])));
}

// The same for every client, so that none can rent a second TPU in the zone.
std::string launch_name(const BucketAddress& folder) {
  std::string words = lowercase(fs::path(folder.str()).filename().string()).substr(0, 20);
  std::erase_if(words, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
  return strf("ablate-{}{}{}", words, words.empty() ? "" : "-", sha256(folder.str()).substr(0, 8));
}

Rental wanted_tpu(const Session& session, const LaunchOptions& options) {
  Rental wanted = {.spot = options.spot, .kept = options.keep};
  if (looks_like_type(options.on)) {
    wanted.type = TpuType::parse(options.on).name;
  } else {
    if (options.spot) reject("--spot is for a new TPU, and '{}' names one that is there; drop it", options.on);
    const Tpu tpu = require_tpu(session, options.on);
    wanted = {.name = tpu.name, .zone = tpu.zone, .type = tpu.type, .spot = tpu.spot, .borrowed = true};
  }
  wanted.per_hour = tpu_price(session.settings, wanted.type, wanted.spot).value_or(Price()).per_hour;
  return wanted;
}

void check_price(const Rental& wanted, double max_cost) {
  if (max_cost == 0 || wanted.per_hour > 0) return;
  reject("--max-cost needs a price, and there is none for {}; set TPU_HOURLY_PRICE, or use --max-hours", wanted.type);
}

// They reach the job through ssh's input, and no file.
Variables variables_for(const Session& session, const Cargo& cargo) {
  const Settings& settings = session.settings.others();
  Variables variables = cargo.order.notify.empty() ? Variables() : MailServer(settings).variables();
  for (const char* name : {"ABLATE_LOG", "ABLATE_IDLE_SECONDS", "ABLATE_LEASE_SECONDS", "ABLATE_STORAGE_PATIENCE"}) {
    if (const auto value = environment(name)) variables[name] = *value;
  }
  for (const std::string& key : settings.keys()) {
    const bool is_needed = key.starts_with("WANDB_") ? !cargo.study.file.track.wandb.empty() && !key.ends_with("_DIR")
                                                     : key == "BUCKET_TENSORBOARD";
    if (const auto setting = is_needed ? settings.find(key) : std::nullopt) variables[key] = setting->value;
  }
  variables["BUCKET_NAME"] = session.settings.bucket();
  if (cargo.uses_hub) {
    const HubSettings hub = HubSettings::from_environment();
    variables.insert({{"HF_TOKEN", hub.token}, {"HF_ENDPOINT", hub.endpoint}});
  }
  return variables;
}

bool has_bucket(const Session& session, const std::string& name) {
  try {
    return find_bucket(session, name).has_value();
  } catch (const CloudError& error) {
    // The right to its objects is enough.
    if (error.failure == Failure::kPermission) return true;
    throw;
  }
}

bool is_complete(const Plan& plan) {
  return std::ranges::all_of(plan.variants, [](const VariantPlan& variant) { return variant.runs_left == 0; }) &&
         std::ranges::all_of(plan.knockouts, [](const KnockoutPlan& knockout) { return knockout.seeds_left == 0; });
}

class Launch {
 public:
  Launch(Session& session, const StudyRequest& request, const LaunchOptions& options, Rental wanted)
      : session_(session),
        options_(options),
        request_(request),
        cargo_(request),
        records_(folder_in_bucket(cargo_.study, session.settings.bucket())),
        wanted_(named(std::move(wanted))),
        tenancy_(session, records_, wanted_, options.max_cost, options.max_hours) {
    cargo_.order.device = options.device;
    cargo_.order.devices = options.devices;
    cargo_.order.notify = options.notify;
    assignment_ = {cargo_.order, launch_name(folder()),
                   sha256(strf("{} {} {}", cargo_.digest, options.device, options.devices)),
                   variables_for(session, cargo_)};
  }

  std::string run() {
    const bool had_bucket = has_bucket(session_, folder().bucket);
    if (had_bucket) refuse_clashes(*open_store(folder().str()));
    if (had_bucket) open();
    const Study study = study_so_far(had_bucket);
    const TpuType type = TpuType::parse(wanted_.type);
    if (is_complete(plan_study(study, {.tpu = type, .compile = false})) && !is_attaching()) return conclude(study);
    if (!tenancy_.holds_tpu() && tenancy_.is_out_of_budget()) {
      if (!session_.is_dry_run()) bring_home_so_far();
      fail("after {}, {}", tenancy_.spending(), Ending::out_of_budget().problem);
    }
    if (!is_attaching()) show_plan(study, type);
    if (!had_bucket) make_bucket();
    if (session_.is_dry_run()) {
      describe();
      return "";
    }
    if (!had_bucket) open();
    is_attaching() ? adopt_order() : send_inputs(cargo_.order, records_);
    if (!tenancy_.holds_tpu()) send_runs(cargo_.study, folder());

    const Ending ending = see_through();
    ending.status == 0 ? bring_home(cargo_.study, folder()) : bring_home_so_far();
    if (ending.status == 2) reject("{}", ending.problem);
    if (ending.status != 0) fail("{}", ending.problem);
    if (!tenancy_.holds_tpu()) records_.remove_all();
    return cargo_.study.out;
  }

 private:
  const BucketAddress& folder() const { return records_.study_folder(); }

  // A job that failed early has left the bucket as an earlier version of the study had it.
  void bring_home_so_far() const {
    if (holds_this_version(request_, folder())) bring_home(cargo_.study, folder());
  }

  Rental named(Rental wanted) const {
    if (!wanted.borrowed) wanted.name = launch_name(folder());
    return wanted;
  }

  void open() {
    if (!session_.is_dry_run()) claim_ = records_.claim();
    tenancy_.open();
    check_price(wanted_, tenancy_.account().max_cost);
    const std::string& job = tenancy_.account().job;
    has_job_ = tenancy_.holds_tpu() && !job.empty() && !records_.ending(job);
  }

  bool is_attaching() const { return has_job_ && tenancy_.account().job.starts_with(assignment_.job_stem()); }

  // The folder that has come further tells what is left, and what `precision: auto` means.
  Study study_so_far(bool has_bucket) {
    if (!has_bucket || cargo_.study.out == folder().str() || !read_manifest(*open_store(folder().str())))
      return cargo_.study;
    if (!session_.is_dry_run() && !tenancy_.holds_tpu()) send_runs(cargo_.study, folder());
    StudyRequest request = request_;
    request.out = folder().str();
    return load_study(request);
  }

  // The inputs in the bucket have the paths of the client that sent them.
  void adopt_order() {
    assignment_.order = records_.order();
    if (!options_.notify.empty() && options_.notify != assignment_.order.notify)
      log_warning("the job was started with another --notify, or none; yours applies only if it has to start again");
    assignment_.order.notify = options_.notify;
  }

  std::string conclude(const Study& study) {
    log_info("nothing is left to do in {}", study.out);
    if (session_.is_dry_run()) return "";
    if (has_job_) confirm_change();
    if (!tenancy_.keeps()) tenancy_.release();
    // It only writes the report, which a change to `compare` or to the list of variants may have outdated.
    run_study(study, {});
    if (study.out == folder().str()) bring_home(cargo_.study, folder());
    if (claim_ && !tenancy_.holds_tpu()) records_.remove_all();
    return cargo_.study.out;
  }

  void confirm_change() const {
    session_.ask(strf("{} is at work on another version of {}. Replace that job?", wanted_.name, folder().str()));
  }

  void show_plan(const Study& study, const TpuType& type) {
    log_data_overview(study);
    if (options_.compile && !find_plugin(Platform::kTpu)) {
      log_info("installing libtpu, to compile the study before anything is rented; --no-compile skips this");
      install_plugin(Platform::kTpu);
    }
    const Plan plan =
        plan_study(study, {.backend = {.devices = options_.devices}, .tpu = type, .compile = options_.compile});
    const Estimate estimate = estimate_rental(plan, type, tpu_price(session_.settings, type.name, wanted_.spot));
    log_info("{}", render_plan(plan, estimate));
    if (!plan.fits()) fail("the study does not fit {}, so nothing was rented", plan.target);
    if (type.hosts > 1) {
      log_info("{} {} hosts", cargo_.order.spans_hosts ? "each run spans all" : "the runs are shared among",
               type.hosts);
    }
    const std::optional<double> left = tenancy_.account().seconds_left(wanted_.per_hour);
    if (left) log_info("the budget allows {}", human_duration(*left));
    if (left && *left < estimate.least_seconds) log_warning("that is less than the estimate; the study may stop early");
    if (has_job_) confirm_change();
    // A limit is consent.
    if (!left && !wanted_.borrowed && !tenancy_.holds_tpu())
      session_.ask(strf("Rent a {} with no --max-cost or --max-hours?", type.name));
  }

  void make_bucket() {
    const CloudSettings& settings = session_.settings;
    std::optional<std::string> region = settings.find(Key::kBucketRegion);
    if (!region) region = wanted_.borrowed ? region_of(wanted_.zone) : settings.region();
    const auto zones = region ? std::vector<std::string>() : zones_offering(session_, wanted_.type);
    if (!zones.empty()) region = region_of(zones.front());
    create_bucket(session_, folder().bucket, region ? *region : settings.bucket_region());
  }

  void describe() {
    if (is_attaching()) {
      session_.will("attach to the job on " + wanted_.name);
      return;
    }
    session_.will(strf("copy {} files to {}", cargo_.order.files.size(), records_.inputs().str()));
    if (!wanted_.borrowed && !tenancy_.holds_tpu()) {
      session_.will(strf("create {}, a {}{}, in the first of these zones that has one: {}", wanted_.name,
                         wanted_.spot ? "spot " : "", wanted_.type, join(zones_offering(session_, wanted_.type))));
    }
    session_.will(strf("run the study on {}, with its results in {}", wanted_.name, folder().str()));
    if (!tenancy_.keeps()) session_.will("delete " + wanted_.name);
  }

  Ending see_through() {
    const Interruption interruption;
    Attendant attendant(session_, records_, tenancy_, assignment_, Interruption::has_come);
    std::optional<Ending> ending;
    try {
      while (!ending) {
        ending = attendant.attend(tenancy_.obtain(Interruption::has_come));
        if (ending) break;
        tenancy_.release();
        log_info("so far {}", tenancy_.spending());
        if (tenancy_.is_out_of_budget()) ending = Ending::out_of_budget();
      }
    } catch (const std::exception& error) {
      if (attendant.is_at_work()) {
        log_info("the job goes on, and the same command attaches again{}",
                 tenancy_.keeps()
                     ? ""
                     : strf("; the TPU deletes itself at the end, or now with `{}`", tenancy_.deletion_command()));
      } else {
        give_back(false);
        if (!Interruption::has_come()) notify(cargo_.order, records_, {1, error.what()});
      }
      throw;
    }
    give_back(true);
    if (!attendant.has_notified()) notify(cargo_.order, records_, *ending);
    log_info("in all {}", tenancy_.spending());
    return *ending;
  }

  // --keep is no reason to keep what never came to work.
  void give_back(bool has_worked) {
    if (!tenancy_.holds_tpu()) return;
    const Rental& rental = tenancy_.account().rentals.back();
    const bool was_kept = rental.kept && !tenancy_.account().job.empty();
    if (!rental.borrowed && tenancy_.keeps() && (has_worked || was_kept) && !tenancy_.is_out_of_budget())
      return log_warning("{} is kept, and bills until `{}`", rental.name, tenancy_.deletion_command());
    try {
      tenancy_.release();
    } catch (const Error& error) {
      if (!rental.borrowed)
        log_warning("{} may still bill; remove it with `{}`", rental.name, tenancy_.deletion_command());
      if (has_worked) throw;
      log_warning("{}", error.what());
    }
  }

  Session& session_;
  const LaunchOptions& options_;
  const StudyRequest& request_;
  Cargo cargo_;
  Records records_;
  Rental wanted_;
  Tenancy tenancy_;
  Assignment assignment_;
  std::unique_ptr<Claim> claim_;
  bool has_job_ = false;
};

}  // namespace

std::string launch(Session& session, const StudyRequest& request, const LaunchOptions& options) {
  if (!options.notify.empty()) check_mail_address(options.notify, "--notify");
  choose_platform(options.device == "auto" ? "tpu" : options.device);
  Rental wanted = wanted_tpu(session, options);
  check_price(wanted, options.max_cost);
  return Launch(session, request, options, std::move(wanted)).run();
}

}  // namespace ablate::cloud
