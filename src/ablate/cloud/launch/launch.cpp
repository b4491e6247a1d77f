#include "ablate/cloud/launch/launch.h"

#include <algorithm>
#include <utility>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/cloud/containers.h"
#include "ablate/cloud/interruption.h"
#include "ablate/cloud/launch/controller.h"
#include "ablate/cloud/launch/estimate.h"
#include "ablate/cloud/launch/host.h"
#include "ablate/cloud/launch/owner.h"
#include "ablate/cloud/launch/see_through.h"
#include "ablate/cloud/launch/study_bundle.h"
#include "ablate/cloud/project/firewall.h"
#include "ablate/cloud/remote/mail.h"
#include "ablate/io/hub/settings.h"
#include "ablate/report/format.h"
#include "ablate/runtime/plugins.h"
#include "ablate/study/data_overview.h"
#include "ablate/study/outputs.h"
#include "ablate/study/run/runner.h"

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
  const CloudSettings& settings = session.settings;
  Rental wanted = {.api = options.api, .spot = options.spot, .kept = options.keep};
  if (looks_like_type(options.on)) {
    wanted.type = TpuType::parse(options.on).name;
    api_of(wanted);
    if (const auto zone = settings.find(Key::kZone); zone && !settings.allows(*zone))
      log_warning("{} is not in TPU_ZONES ({}), so nothing is rented there", *zone, join(settings.allowed_places()));
  } else {
    const char* flag = options.spot ? "--spot" : options.detach ? "--detach" : options.api.empty() ? nullptr : "--api";
    if (flag != nullptr) reject("{} is for a new TPU, and '{}' names one that is there; drop it", flag, options.on);
    const Tpu tpu = require_tpu(session, options.on);
    wanted = {.name = tpu.name,
              .zone = tpu.zone,
              .type = tpu.type,
              .api = api_name(tpu.api),
              .spot = tpu.spot,
              .borrowed = true};
  }
  wanted.per_hour =
      tpu_price(settings, wanted.type, {.spot = wanted.spot, .zone = wanted.zone}).value_or(Price()).per_hour;
  return wanted;
}

void check_price(const Rental& wanted, double max_cost) {
  if (max_cost == 0 || wanted.per_hour > 0) return;
  reject("--max-cost needs a price, and there is none for {}; set TPU_HOURLY_PRICE, or use --max-hours", wanted.type);
}

// They reach the job through ssh's input, and no file.
Variables variables_for(const Session& session, const StudyBundle& bundle, const std::string& notify) {
  const Settings& settings = session.settings.others();
  Variables variables = notify.empty() ? Variables() : MailServer(settings).variables();
  for (const char* name : {"ABLATE_LOG", "ABLATE_IDLE_SECONDS", "ABLATE_LEASE_SECONDS", "ABLATE_STORAGE_PATIENCE"}) {
    if (const auto value = environment(name)) variables[name] = *value;
  }
  for (const std::string& key : settings.keys()) {
    const bool is_needed = key.starts_with("WANDB_") ? !bundle.study.file.track.wandb.empty() && !key.ends_with("_DIR")
                                                     : key == "BUCKET_TENSORBOARD";
    if (const auto setting = is_needed ? settings.find(key) : std::nullopt) variables[key] = setting->value;
  }
  variables["BUCKET_NAME"] = session.settings.bucket();
  if (bundle.uses_hub) {
    const HubSettings hub = HubSettings::from_environment();
    variables.insert({{"HF_TOKEN", hub.token}, {"HF_ENDPOINT", hub.endpoint}});
  }
  return variables;
}

// Where the TPU is likely to be. Nothing if no zone offers it.
std::optional<std::string> likeliest_zone(const Session& session, const Rental& wanted, const std::string& near) {
  if (wanted.borrowed) return wanted.zone;
  for (const TpuApi api : apis_for({.type = wanted.type, .api = parse_api(wanted.api)})) {
    try {
      const std::vector<std::string> zones = zones_offering(session, wanted.type, api, near);
      if (!zones.empty() && session.settings.allows(zones.front())) return zones.front();
    } catch (const CloudError& error) {
      log_debug("{}", error.what());  // the search tells it
    }
  }
  return std::nullopt;
}

// Whether this machine has rented a TPU for that folder, sent its job spec, or brought its study home.
bool has_used(const Session& session, const StudyBundle& bundle, const BucketAddress& folder) {
  const auto is_its_tpu = [&](const Ledger::Entry& entry) { return entry.resource.name == launch_name(folder); };
  if (std::ranges::any_of(session.ledger.entries(), is_its_tpu)) return true;
  const auto there = open_store(folder.str());
  if (there->exists(strf("{}/order.json", Records::kFolder)) &&
      Records(folder).job_spec().study == bundle.job_spec.study)
    return true;
  const std::optional<std::string> manifest = open_store(bundle.study.out)->read("study.json");
  return manifest && manifest == there->read("study.json");
}

class Launch {
 public:
  Launch(Session& session, const StudyRequest& request, const LaunchOptions& options, Rental wanted)
      : session_(session),
        options_(options),
        request_(request),
        bundle_(request),
        variables_(variables_for(session, bundle_, options.notify)),
        bucket_(find_bucket_in_use(session, usual_folder().bucket)),
        owner_(BucketAddress::is_one(bundle_.study.out) ? std::nullopt : std::optional(Owner::here())),
        owned_(choose_folder()),
        records_(owned_.folder),
        wanted_(named(std::move(wanted))),
        lease_(session, records_, wanted_, options.max_cost, options.max_hours),
        controller_(session, records_) {
    bundle_.job_spec.device = options.device;
    bundle_.job_spec.devices = options.devices;
    bundle_.job_spec.notify = options.notify;
    assignment_ = {bundle_.job_spec, launch_name(folder()),
                   sha256(strf("{} {} {}", bundle_.digest, options.device, options.devices)), variables_};
  }

  std::string run() {
    try {
      return carry_out();
    } catch (const Error&) {
      if (is_unguarded_)
        log_warning("the earlier controller is gone, so until a command succeeds nothing replaces a preempted TPU");
      throw;
    }
  }

 private:
  std::string carry_out() {
    const bool had_bucket = bucket_.has_value();
    if (had_bucket) refuse_clashes(*open_store(folder().str()));
    if (had_bucket && !take_over()) return "";
    const Study study = study_so_far(had_bucket, !session_.is_dry_run() && !lease_.holds_tpu());
    const TpuType type = TpuType::parse(wanted_.type);
    const Plan plan = plan_study(study, {.backend = {.devices = options_.devices}, .tpu = type, .compile = false});
    if (plan.is_complete() && !is_attaching()) return conclude(study);
    if (!lease_.holds_tpu() && lease_.is_out_of_budget()) {
      if (!session_.is_dry_run()) bring_home_so_far();
      fail("after {}, {}", lease_.spending(), Ending::out_of_budget().problem);
    }
    survey();
    expect_traffic(study, plan, type);
    if (!is_attaching()) show_plan(study, type);
    if (!had_bucket) create_bucket(session_, folder().bucket, traffic_.bucket_location);
    if (session_.is_dry_run()) {
      describe();
      return "";
    }
    if (!had_bucket && !take_over()) return "";
    is_attaching() ? adopt_order() : send_inputs(bundle_.job_spec, records_);
    if (!lease_.holds_tpu()) send_runs(bundle_.study, folder());
    if (options_.detach) {
      hand_over();
      return "";
    }
    Ending ending;
    {
      const Interruption interruption;
      ending = see_through(session_, records_, lease_, assignment_, Interruption::has_come);
    }
    require_success(ending);
    bring_home(bundle_.study, folder());
    tidy();
    return bundle_.study.out;
  }

  const BucketAddress& folder() const { return records_.study_folder(); }

  BucketAddress usual_folder() const { return folder_in_bucket(bundle_.study, session_.settings.bucket()); }

  OwnedFolder choose_folder() const {
    if (!bucket_ || !owner_) return {usual_folder()};
    return own_folder(session_, usual_folder(), *owner_, [&] { return has_used(session_, bundle_, usual_folder()); });
  }

  // A job that failed early has left the bucket as an earlier version of the study had it.
  void bring_home_so_far() const {
    if (holds_this_version(request_, folder())) bring_home(bundle_.study, folder());
  }

  void require_success(const Ending& ending) const {
    if (ending.status == 0) return;
    bring_home_so_far();
    if (ending.status == 2) reject("{}", ending.problem);
    fail("{}", ending.problem);
  }

  Rental named(Rental wanted) const {
    if (!wanted.borrowed) wanted.name = launch_name(folder());
    return wanted;
  }

  // Takes the launch's claim, after any controller has ended. False if one goes on, and there is nothing to do here.
  bool take_over() {
    if (session_.is_dry_run()) {
      if (controller_.at_work()) return session_.will("leave the study to its controller");
    } else {
      if (owner_ && owned_.may_sign) sign_folder(folder(), *owner_);
      for (std::string ended; !claim_;) {
        const auto other_controller = [&] {
          std::optional<Handover> handover = controller_.at_work();
          return handover && handover->job != ended ? handover : std::nullopt;
        };
        if (const std::optional<Handover> handover = other_controller()) {
          if (!meet(*handover)) return false;
          ended = handover->job;
        }
        claim_ = records_.claim();
        // We may have got in between a client and its controller.
        if (other_controller()) claim_.reset();
      }
      controller_.release();
    }
    lease_.open();
    check_price(wanted_, lease_.account().max_cost);
    const std::string& job = lease_.account().job;
    has_job_ = lease_.holds_tpu() && !job.empty() && !records_.ending(job);
    return true;
  }

  // Waits for a controller, or dismisses one that has other orders than ours. False if it goes on.
  bool meet(const Handover& handover) {
    if (handover.wanted.type != wanted_.type || wanted_.borrowed) {
      reject("a controller runs {} on a {}; wait for it with --on {}, or first end it with `{}`", folder().str(),
             handover.wanted.type, handover.wanted.type, controller_.deletion_command());
    }
    const Account account = records_.account();
    const auto differs = [](double given, double stored) { return given > 0 && given != stored; };
    if (handover.digest != assignment_.digest || differs(options_.max_cost, account.max_cost) ||
        differs(options_.max_hours, account.max_hours) || has_other_zones(handover, account)) {
      replace(handover);
      return true;
    }
    if (options_.detach) {
      wait_for_start(handover);
      return false;
    }
    log_info("a controller is at work on {}; waiting for it. Ctrl-C leaves it running", folder().str());
    end_with(handover, controller_.follow(handover, [] { return false; }));
    return true;
  }

  // Another machine's TPU_ZONES changes nothing, if it only comes to wait.
  bool has_other_zones(const Handover& handover, const Account& account) const {
    const std::vector<std::string> ours = session_.settings.allowed_places();
    const bool counts = session_.settings.is_flag(Key::kZones) || (options_.detach && account.zones.empty());
    return counts && !ours.empty() && !std::ranges::is_permutation(ours, handover.places);
  }

  // What may still refuse the command comes first, while the controller guards the job.
  void replace(const Handover& handover) {
    if (handover.digest != assignment_.digest) {
      const TpuType type = TpuType::parse(wanted_.type);
      compiled_ = compile(study_so_far(true, false), type);
      if (!compiled_->fits()) {
        log_info("{}", render_plan(*compiled_));
        fail("the study does not fit {}, so the controller goes on with the earlier one", compiled_->target);
      }
      confirm_change();
    }
    inherit(handover);
    if (options_.detach) require_way_to_tpu();
    log_warning(
        "the controller has another study, budget or list of zones, so {}",
        options_.detach ? "a new one takes its place" : "this command takes its place; --detach hands over again");
    controller_.dismiss();
    is_unguarded_ = true;
  }

  void inherit(const Handover& handover) {
    wanted_.spot = wanted_.spot || handover.wanted.spot;
    if (wanted_.api.empty()) wanted_.api = handover.wanted.api;
    lease_.want(wanted_);
    if (!session_.settings.find(Key::kZones) && !handover.places.empty())
      session_.settings.set_flag(Key::kZones, join(handover.places, ","));
    if (!options_.notify.empty() || handover.job_spec.notify.empty()) return;
    try {
      assignment_.variables = variables_for(session_, bundle_, handover.job_spec.notify);
      options_.notify = assignment_.job_spec.notify = bundle_.job_spec.notify = handover.job_spec.notify;
    } catch (const InputError& error) {
      log_warning("--notify {} is dropped, since {}", printable(handover.job_spec.notify), error.what());
    }
  }

  void require_way_to_tpu() const {
    try {
      if (const auto obstacle = obstacle_to_controller(session_)) fail("{}", *obstacle);
    } catch (const CloudError& error) {
      log_debug("{}", error.what());  // few may read a shared network's rules
    }
  }

  void end_with(const Handover& handover, const std::optional<Ending>& ending) {
    if (ending && ending->owes_mail) notify(handover.job_spec, records_, *ending);
    if (!ending || ending->status == 0) return;
    controller_.dismiss();
    require_success(*ending);
  }

  void hand_over() {
    // A search that asks for nothing still says why no zone will do, and before a controller is rented.
    if (zone_.empty())
      search_zones(session_, {wanted_.type, parse_api(wanted_.api)}, [](const Source&) { return Tpu(); });
    require_way_to_tpu();
    records_.write(lease_.account());
    Handover handover = {.job_spec = assignment_.job_spec,
                         .digest = assignment_.digest,
                         .wanted = wanted_,
                         .traffic = traffic_,
                         .accepts_doubt = !session_.confirm};
    controller_.start(handover, assignment_.variables);
    is_unguarded_ = false;
    claim_.reset();
    wait_for_start(handover);
  }

  // So that a launch which cannot get through says so now, and not in the morning.
  void wait_for_start(const Handover& handover) {
    log_info("the controller has the launch, and needs this machine no more; waiting only to see it get a TPU");
    end_with(handover, controller_.follow(handover, [&] { return controller_.is_under_way(); }));
    log_info(
        "the same command without --detach waits for the study, and brings the results home. To stop it, run `{}`, "
        "and then delete the TPU that `ablate cloud audit` shows",
        controller_.deletion_command());
  }

  bool is_attaching() const { return has_job_ && assignment_.is_done_by(lease_.account().job); }

  // Finds where the TPU is likely to be, and where the bucket is or will be.
  void survey() {
    const CloudSettings& settings = session_.settings;
    if (bucket_) bucket_ = stop_soft_delete(session_, *bucket_);
    if (bucket_ && !bucket_->is_hidden && bucket_->retention_days > 0) log_warning("{}", soft_delete_warning(*bucket_));
    std::string& location = traffic_.bucket_location;
    location = bucket_ ? bucket_->location : "";
    if (location == kUnknownLocation) {
      log_warning(
          "this account may not see where gs://{} is, so its traffic counts as between continents; set BUCKET_REGION",
          bucket_->name);
    }
    if (location.empty()) location = lowercase(settings.find(Key::kBucketRegion).value_or(""));
    zone_ = lease_.holds_tpu() ? lease_.account().rentals.back().zone
                               : likeliest_zone(session_, wanted_, location).value_or("");
    if (location.empty()) location = zone_.empty() ? settings.likeliest_region().value_or("") : region_of(zone_);
    if (location.empty() && !bucket_)
      reject("no zone offers this project a {}; `ablate cloud zones` shows what there is", wanted_.type);
  }

  void expect_traffic(const Study& study, const Plan& plan, const TpuType& type) {
    Traffic traffic = traffic_of(study, plan, type);
    traffic.bucket_location = traffic_.bucket_location;
    traffic.retention_days = bucket_ ? bucket_->retention_days : 0;
    if (BucketAddress::is_one(bundle_.study.out)) traffic.fetched = 0;
    for (const auto& [name, path] : bundle_.job_spec.files) {
      const double size = static_cast<double>(fs::file_size("/" + path)) / kGibibyte;
      traffic.moved += size * static_cast<double>(type.hosts);
      traffic.stored += size;
    }
    lease_.expect(traffic_ = traffic);
  }

  // The folder that has come further tells what is left, and what `precision: auto` means.
  Study study_so_far(bool has_bucket, bool sends_runs) {
    if (!has_bucket || bundle_.study.out == folder().str() || !open_store(folder().str())->exists("study.json"))
      return bundle_.study;
    if (sends_runs) send_runs(bundle_.study, folder());
    StudyRequest request = request_;
    request.out = folder().str();
    return load_study(request);
  }

  // The inputs in the bucket have the paths of the client that sent them.
  void adopt_order() {
    assignment_.job_spec = records_.job_spec();
    if (!options_.notify.empty() && options_.notify != assignment_.job_spec.notify)
      log_warning("the job was started with another --notify, or none; yours applies only if it has to start again");
    assignment_.job_spec.notify = options_.notify;
  }

  std::string conclude(const Study& study) {
    log_info("nothing is left to do in {}", study.out);
    if (session_.is_dry_run()) return "";
    if (has_job_) confirm_change();
    if (!lease_.keeps()) lease_.release();
    // It only writes the report, which a change to `compare` or to the list of variants may have outdated.
    run_study(study, {});
    if (study.out == folder().str()) bring_home(bundle_.study, folder());
    tidy();
    return bundle_.study.out;
  }

  void tidy() {
    if (!claim_ || lease_.holds_tpu()) return;
    controller_.forget();
    records_.remove_all();
  }

  void confirm_change() {
    if (std::exchange(may_replace_, true)) return;
    session_.ask(strf("{} is at work on another version of {}. Replace that job?", wanted_.name, folder().str()));
  }

  Plan compile(const Study& study, const TpuType& type) const {
    if (options_.compile && !study.runs_command() && !find_plugin(Platform::kTpu)) {
      log_info("installing libtpu, to compile the study before anything is rented; --no-compile skips this");
      install_plugin(Platform::kTpu);
    }
    return plan_study(study, {.backend = {.devices = options_.devices}, .tpu = type, .compile = options_.compile});
  }

  void show_plan(const Study& study, const TpuType& type) {
    log_data_overview(study);
    const Plan plan = compiled_ ? *compiled_ : compile(study, type);
    expect_traffic(study, plan, type);
    const Estimate estimate = estimate_rental(plan, type, session_.settings, {.spot = wanted_.spot, .zone = zone_},
                                              traffic_, lease_.seconds_left());
    log_info("{}", render_plan(plan, estimate));
    if (!plan.fits()) fail("the study does not fit {}, so nothing was rented", plan.target);
    if (type.hosts > 1) {
      log_info("{} {} hosts", bundle_.job_spec.spans_hosts ? "each run spans all" : "the runs are shared among",
               type.hosts);
    }
    Account account = lease_.account();
    account.rentals.push_back({.queued = true, .once = estimate.charges.once});
    const std::optional<double> left =
        account.seconds_left(estimate.price.value_or(Price()).per_hour + estimate.charges.per_hour);
    if (left) log_info("the budget allows {}", human_duration(std::max(0.0, *left)));
    if (left && *left < estimate.least_seconds) log_warning("that is less than the estimate; the study may stop early");
    if (has_job_) confirm_change();
    if (wanted_.borrowed || lease_.holds_tpu()) return;
    // A limit is consent.
    if (!left) session_.ask(strf("Rent a {} with no --max-cost or --max-hours?", type.name));
    if (left && *left > 0 && *left < kShortestStart)
      session_.ask(strf("A TPU takes {} or more to start, which would spend all of the budget. Rent it anyway?",
                        human_duration(kShortestStart)));
  }

  void describe() {
    if (options_.detach) session_.will(strf("hand the launch to a controller, an {} VM", kControllerType));
    if (is_attaching()) {
      session_.will("attach to the job on " + wanted_.name);
      return;
    }
    session_.will(strf("copy {} files to {}", bundle_.job_spec.files.size(), records_.inputs().str()));
    if (!wanted_.borrowed && !lease_.holds_tpu()) {
      std::vector<std::string> zones =
          zones_offering(session_, wanted_.type, api_of(wanted_), traffic_.bucket_location);
      std::erase_if(zones, [&](const std::string& zone) { return !session_.settings.allows(zone); });
      session_.will(strf("create {}, a {}{}, in the first of these zones that has one: {}", wanted_.name,
                         wanted_.spot ? "spot " : "", wanted_.type, zones.empty() ? "none offers it" : join(zones)));
    }
    session_.will(strf("run the study on {}, with its results in {}", wanted_.name, folder().str()));
    if (!lease_.keeps()) session_.will("delete " + wanted_.name);
  }

  Session& session_;
  LaunchOptions options_;
  const StudyRequest& request_;
  StudyBundle bundle_;
  Variables variables_;
  std::optional<Container> bucket_;
  std::optional<Owner> owner_;  // nothing for a folder in a bucket that the user named, which people may share
  OwnedFolder owned_;
  Records records_;
  Rental wanted_;
  TpuLease lease_;
  Controller controller_;
  Assignment assignment_;
  Traffic traffic_;
  std::string zone_;              // the likeliest
  std::optional<Plan> compiled_;  // before a controller was dismissed
  std::unique_ptr<Claim> claim_;
  bool has_job_ = false;
  bool may_replace_ = false;
  bool is_unguarded_ = false;  // we have dismissed a controller, and started none
};

}  // namespace

std::string launch(Session& session, const StudyRequest& request, const LaunchOptions& options) {
  if (!options.notify.empty()) check_mail_address(options.notify, "--notify");
  platform_of(JobSpec{.device = options.device});
  Rental wanted = wanted_tpu(session, options);
  check_price(wanted, options.max_cost);
  return Launch(session, request, options, std::move(wanted)).run();
}

}  // namespace ablate::cloud
