#include "ablate/cloud/launch/see_through.h"

#include "ablate/base/log.h"
#include "ablate/cloud/interruption.h"
#include "ablate/cloud/launch/host.h"
#include "ablate/cloud/rest.h"

namespace ablate::cloud {
namespace {

// --keep is no reason to keep what never came to work.
void give_back(TpuLease& lease, bool has_worked) {
  if (!lease.holds_tpu()) return;
  const Rental& rental = lease.account().rentals.back();
  const bool was_kept = rental.kept && !lease.account().job.empty();
  if (!rental.borrowed && lease.keeps() && (has_worked || was_kept) && !lease.is_out_of_budget())
    return log_warning("{} is kept, and bills until `{}`", rental.name, lease.deletion_command());
  try {
    lease.release();
  } catch (const Error& error) {
    if (!rental.borrowed) log_warning("{} may still bill; remove it with `{}`", rental.name, lease.deletion_command());
    if (has_worked) throw;
    log_warning("{}", error.what());
  }
}

// Nothing when the TPU is lost first, and the budget allows another.
std::optional<Ending> use_one_tpu(TpuLease& lease, JobMonitor& monitor, const std::function<bool()>& gives_up) {
  if (auto ending = monitor.attend(lease.obtain(gives_up))) return ending;
  lease.release();
  log_info("so far {}", lease.spending());
  return lease.is_out_of_budget() ? std::optional(Ending::out_of_budget()) : std::nullopt;
}

// Nobody is there to run the command again for a controller. So it outlasts outages, each of which has been waited out
// for minutes. Its client stays until a job runs or a request is queued, and should hear of a refusal; from then on, it
// also waits for capacity and quota for as long as it lives, and gives anything else a few more tries.
class Persistence {
 public:
  Persistence(const Records& records, TpuLease& lease, JobMonitor& monitor)
      : lease_(lease), monitor_(monitor), first_job_(lease.account().job) {
    // As after a crash of ours.
    const std::vector<Rental>& controllers = lease.account().controllers;
    is_alone_ = !controllers.empty() && records.mark(first_job_, "0").value_or(Mark()).time > controllers.back().start;
  }

  Ending run(const std::function<bool()>& gives_up) {
    const double pause = Timeouts::from_environment().heartbeat() * 4;
    for (;;) {
      try {
        if (auto ending = use_one_tpu(lease_, monitor_, gives_up)) return *ending;
        is_alone_ = true;
      } catch (const Error& error) {
        if (gives_up() || !outlasts(error)) throw;
        log_warning("{}\nasking again in {}", error.what(), human_duration(pause));
        if (wait_until(gives_up, pause)) fail("interrupted");
      }
    }
  }

 private:
  bool outlasts(const Error& error) {
    constexpr int kMostOutages = 20;
    constexpr int kMostMishaps = 2;  // each may have billed for a TPU
    const auto* refusal = dynamic_cast<const CloudError*>(&error);
    if (refusal != nullptr && refusal->failure == Failure::kUnavailable) return ++outages_ <= kMostOutages;
    is_alone_ = is_alone_ || lease_.has_queued() || monitor_.is_at_work() || lease_.account().job != first_job_;
    if (!is_alone_ || lease_.is_out_of_budget()) return false;
    if (monitor_.is_at_work()) return ++outages_ <= kMostOutages;
    give_back(lease_, false);
    return (refusal != nullptr && (refusal->is_shortage() || refusal->is_lack_of_quota())) ||
           ++mishaps_ <= kMostMishaps;
  }

  TpuLease& lease_;
  JobMonitor& monitor_;
  std::string first_job_;
  bool is_alone_ = false;
  int outages_ = 0;
  int mishaps_ = 0;
};

}  // namespace

Ending see_through(Session& session, const Records& records, TpuLease& lease, const Assignment& assignment,
                   const std::function<bool()>& gives_up) {
  const bool is_controller = !session.controller.empty();
  lease.release_if_foreign();
  JobMonitor monitor(session, records, lease, assignment, gives_up);
  std::optional<Ending> ending;
  try {
    if (is_controller) ending = Persistence(records, lease, monitor).run(gives_up);
    while (!ending) ending = use_one_tpu(lease, monitor, gives_up);
  } catch (const std::exception& error) {
    if (monitor.is_at_work()) {
      log_info(
          "the job goes on, and the same command attaches again{}",
          lease.keeps() ? "" : strf("; the TPU deletes itself at the end, or now with `{}`", lease.deletion_command()));
    } else {
      give_back(lease, false);
    }
    if (!Interruption::has_come() && !is_controller && !monitor.is_at_work())
      notify(assignment.job_spec, records, {1, error.what()});
    throw;
  }
  give_back(lease, true);
  if (!monitor.has_notified()) ending->owes_mail = !notify(assignment.job_spec, records, *ending);
  log_info("in all {}", lease.spending());
  return *ending;
}

}  // namespace ablate::cloud
