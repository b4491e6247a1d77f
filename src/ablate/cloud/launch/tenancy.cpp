#include "ablate/cloud/launch/tenancy.h"

#include <algorithm>

#include "ablate/base/clock.h"
#include "ablate/base/log.h"

namespace ablate::cloud {
namespace {

// Unlike the ledger's mark, every client knows it.
constexpr const char* kLaunchLabel = "ablate-launch";
constexpr int64_t kQueueSeconds = int64_t{6} * 3600;

}  // namespace

Tenancy::Tenancy(Session& session, const Records& records, Rental wanted, double max_cost, double max_hours)
    : session_(session), records_(records), wanted_(std::move(wanted)), max_cost_(max_cost), max_hours_(max_hours) {
  account_.max_cost = max_cost;
  account_.max_hours = max_hours;
}

// What is left must be worth a start.
bool Tenancy::is_out_of_budget() const {
  const std::optional<double> left = account_.seconds_left(wanted_.per_hour);
  return left && *left <= std::min(120.0, (*left + 3600 * account_.hours()) / 4);
}

Terms Tenancy::terms() const {
  const std::optional<double> left = account_.seconds_left(wanted_.per_hour);
  return Terms::within(left ? std::max(1.0, *left) : 0, keeps());
}

std::string Tenancy::spending() const {
  const std::string time = human_duration(3600 * account_.hours()) + " of TPU time";
  return account_.cost() > 0 ? strf("{}, about ${:.2f}", time, account_.cost()) : time;
}

// Nobody saw it go, so count it until the watchdog would have acted.
double Tenancy::latest_end(const Rental& rental) const {
  const Patience patience = Patience::from_environment();
  double end = rental.deadline > 0 ? std::min(rental.deadline, unix_seconds()) : unix_seconds();
  if (rental.kept && !rental.borrowed) return end;
  const double sign = std::max({rental.start, rental.seen, records_.mark(account_.job, "0").value_or(Mark()).time});
  const double ended = records_.mark(account_.job, Records::kWholeJob).value_or(Mark()).time;
  if (ended > std::max(rental.start, rental.seen)) end = std::min(end, ended + static_cast<double>(patience.grace()));
  return std::min(end, sign + static_cast<double>(patience.idle));
}

void Tenancy::open() {
  account_ = records_.account();
  const std::optional<Ending> ending = records_.ending(account_.job);
  if (Rental* rental = account_.open_rental()) {
    if (!look() || (rental->borrowed && ending)) {
      rental->end = latest_end(*rental);
      // Its request may still be on its way, and only the same zone would refuse a second one.
      last_zone_ = rental->zone;
      if (!rental->borrowed && !session_.is_dry_run())
        session_.ledger.forget({"tpu", session_.project(), rental->zone, rental->name});
    } else if (rental->name == wanted_.name && rental->type == wanted_.type) {
      wanted_.kept = keeps();
      wanted_.borrowed = rental->borrowed;
    } else {
      reject("{} is at work on the {} {}; attach with --on {}, or first end it with `{}`",
             records_.study_folder().str(), rental->type, rental->name, rental->borrowed ? rental->name : rental->type,
             rental->borrowed ? strf("ablate job cancel {} --tpu {}", account_.job, rental->name) : deletion_command());
    }
  }
  // A complete study's budget is closed.
  if (ending && ending->status == 0) {
    std::erase_if(account_.rentals, [](const Rental& rental) { return rental.end > 0; });
    for (Rental& rental : account_.rentals) rental.start = unix_seconds();
    account_ = {.rentals = account_.rentals};
    // But a TPU that was kept keeps its deadline, unless the command gives another.
    const Rental* kept = account_.open_rental();
    if (kept != nullptr && kept->deadline > 0 && max_cost_ == 0)
      account_.max_hours = std::max(1.0, kept->deadline - unix_seconds()) / 3600;
  }
  if (max_cost_ > 0) account_.max_cost = max_cost_;
  if (max_hours_ > 0) account_.max_hours = max_hours_;
}

std::optional<Tpu> Tenancy::look() {
  const Rental* rental = account_.open_rental();
  std::optional<Tpu> tpu = rental != nullptr ? find_tpu(session_, rental->zone, rental->name) : std::nullopt;
  return tpu && (rental->borrowed || tpu->labels.contains(kLaunchLabel)) ? tpu : std::nullopt;
}

TpuSpec Tenancy::spec_of(const Rental& rental) const {
  TpuSpec spec = {.name = rental.name,
                  .zone = rental.zone,
                  .type = rental.type,
                  .spot = rental.spot,
                  .queue_seconds = rental.queued ? kQueueSeconds : 0,
                  .metadata = {{kBucketAttribute, records_.study_folder().bucket}},
                  .labels = {{kLaunchLabel, rental.name}}};
  equip(session_, spec, terms());
  return spec;
}

Tpu Tenancy::complete_request(const std::function<bool()>& is_interrupted) {
  Rental& rental = account_.rentals.back();
  const std::optional<Tpu> tpu = create_tpu(session_, spec_of(rental), is_interrupted).tpu;
  if (!tpu) fail("{} was not created", rental.name);
  if (!tpu->labels.contains(kLaunchLabel))
    reject("the TPU {} in {} is not this study's; use it with --on {}", tpu->name, tpu->zone, tpu->name);
  // Waiting in the queue is free.
  if (rental.queued) rental.start = std::clamp(tpu->created, rental.start, unix_seconds());
  rental.queued = false;
  return *tpu;
}

Tpu Tenancy::request(Rental rental, const std::function<bool()>& is_interrupted) {
  if (is_interrupted()) fail("interrupted");
  rental.start = unix_seconds();
  account_.rentals.push_back(rental);
  records_.write(account_);
  try {
    return complete_request(is_interrupted);
  } catch (const CloudError& error) {
    if (error.is_of_zone()) {
      account_.rentals.pop_back();
      records_.write(account_);
    }
    throw;
  }
}

Tpu Tenancy::obtain(const std::function<bool()>& is_interrupted) {
  if (wanted_.borrowed) {
    if (!holds_tpu()) account_.rentals.emplace_back(wanted_).start = unix_seconds();
    const std::optional<Tpu> tpu = look();
    if (tpu && tpu->state == TpuState::kReady) return *tpu;
    fail("{} is {}; the same command goes on once it is ready again, and so does --on {}", wanted_.name,
         tpu ? tpu->google_state : "gone", wanted_.type);
  }
  if (const std::optional<Tpu> tpu = look(); tpu && tpu->state <= TpuState::kReady) {
    try {
      return complete_request(is_interrupted);
    } catch (const CloudError& error) {
      if (!error.is_of_zone()) throw;
      log_info("{}", error.what());
    }
  }
  release();
  if (is_out_of_budget()) fail("after {}, {}", spending(), Ending::out_of_budget().problem);
  for (;;) {
    try {
      return search_zones(is_interrupted);
    } catch (const CloudError& error) {
      if (error.failure != Failure::kPreempted) throw;
      log_info("{}", error.what());
    }
  }
}

Tpu Tenancy::search_zones(const std::function<bool()>& is_interrupted) {
  std::vector<std::string> zones = zones_offering(session_, wanted_.type);
  if (zones.empty()) reject("no zone offers this project a {}; `ablate cloud zones` shows what there is", wanted_.type);
  std::ranges::stable_partition(zones, [&](const std::string& zone) { return zone == last_zone_; });
  Rental rental = wanted_;
  std::string sold_out;
  for (const std::string& zone : zones) {
    try {
      rental.zone = zone;
      return request(rental, is_interrupted);
    } catch (const CloudError& error) {
      if (!error.is_of_zone()) throw;
      log_info("{}", error.what());
      if (sold_out.empty() && (error.failure == Failure::kCapacity || error.failure == Failure::kPreempted))
        sold_out = zone;
    }
  }
  if (sold_out.empty()) fail("no zone lets this project have a {}, for the reasons above", wanted_.type);
  log_info("no zone has a {} now; waiting in the queue of {}, which is free. Ctrl-C withdraws the request",
           wanted_.type, sold_out);
  rental.zone = sold_out;
  rental.queued = true;
  return request(rental, is_interrupted);
}

void Tenancy::note(const std::string& job) {
  account_.job = job;
  if (Rental* rental = account_.open_rental()) {
    const std::optional<double> left = account_.seconds_left(wanted_.per_hour);
    rental->seen = unix_seconds();
    rental->deadline = left ? rental->seen + *left : 0;
    rental->kept = wanted_.kept;
  }
  records_.write(account_);
}

void Tenancy::release() {
  Rental* rental = account_.open_rental();
  if (rental == nullptr) return;
  const std::optional<Tpu> tpu = rental->borrowed ? std::nullopt : look();
  // This fails if another client has taken over, as it may while a laptop sleeps.
  if (tpu) records_.write(account_);
  if (tpu) delete_tpu(session_, *tpu);
  if (!rental->borrowed) session_.ledger.forget({"tpu", session_.project(), rental->zone, rental->name});
  last_zone_ = rental->zone;
  rental->end = tpu && tpu->state == TpuState::kReady ? unix_seconds() : latest_end(*rental);
  if (rental->queued && (!tpu || tpu->id.empty())) rental->end = rental->start;
  records_.write(account_);
}

std::string Tenancy::deletion_command() {
  const Rental& rental = account_.rentals.back();
  return cloud::deletion_command(rental.name, rental.zone);
}

}  // namespace ablate::cloud
