#include "ablate/cloud/launch/see_through.h"

#include "ablate/base/log.h"
#include "ablate/cloud/interruption.h"
#include "ablate/cloud/launch/host.h"
#include "ablate/cloud/rest.h"

namespace ablate::cloud {
namespace {

// --keep is no reason to keep what never came to work.
void give_back(Tenancy& tenancy, bool has_worked) {
  if (!tenancy.holds_tpu()) return;
  const Rental& rental = tenancy.account().rentals.back();
  const bool was_kept = rental.kept && !tenancy.account().job.empty();
  if (!rental.borrowed && tenancy.keeps() && (has_worked || was_kept) && !tenancy.is_out_of_budget())
    return log_warning("{} is kept, and bills until `{}`", rental.name, tenancy.deletion_command());
  try {
    tenancy.release();
  } catch (const Error& error) {
    if (!rental.borrowed)
      log_warning("{} may still bill; remove it with `{}`", rental.name, tenancy.deletion_command());
    if (has_worked) throw;
    log_warning("{}", error.what());
  }
}

// Nothing when the TPU is lost first, and the budget allows another.
std::optional<Ending> use_one_tpu(Tenancy& tenancy, Attendant& attendant, const std::function<bool()>& gives_up) {
  if (auto ending = attendant.attend(tenancy.obtain(gives_up))) return ending;
  tenancy.release();
  log_info("so far {}", tenancy.spending());
  return tenancy.is_out_of_budget() ? std::optional(Ending::out_of_budget()) : std::nullopt;
}

// Nobody is there to run the command again for a controller. So it outlasts outages, each of which has been waited out
// for minutes, and the shortage that took its TPU, for which there may be no queue.
Ending persist(Tenancy& tenancy, Attendant& attendant, const std::function<bool()>& gives_up) {
  constexpr int kMostOutages = 20;
  const double pause = Patience::from_environment().heartbeat() * 4;
  bool has_lost_tpu = false;
  for (int outages = 0;;) {
    try {
      if (auto ending = use_one_tpu(tenancy, attendant, gives_up)) return *ending;
      has_lost_tpu = true;
    } catch (const CloudError& error) {
      if (error.failure == Failure::kUnavailable ? ++outages > kMostOutages : !has_lost_tpu || !error.is_shortage())
        throw;
      log_warning("{}\nasking again in {}", error.what(), human_duration(pause));
      if (wait_until(gives_up, pause)) fail("interrupted");
    }
  }
}

}  // namespace

Ending see_through(Session& session, const Records& records, Tenancy& tenancy, const Assignment& assignment,
                   const std::function<bool()>& gives_up) {
  const bool is_controller = !session.controller.empty();
  tenancy.release_if_foreign();
  Attendant attendant(session, records, tenancy, assignment, gives_up);
  std::optional<Ending> ending;
  try {
    if (is_controller) ending = persist(tenancy, attendant, gives_up);
    while (!ending) ending = use_one_tpu(tenancy, attendant, gives_up);
  } catch (const std::exception& error) {
    if (attendant.is_at_work()) {
      log_info("the job goes on, and the same command attaches again{}",
               tenancy.keeps()
                   ? ""
                   : strf("; the TPU deletes itself at the end, or now with `{}`", tenancy.deletion_command()));
    } else {
      give_back(tenancy, false);
    }
    if (!Interruption::has_come() && !is_controller && !attendant.is_at_work())
      notify(assignment.order, records, {1, error.what()});
    throw;
  }
  give_back(tenancy, true);
  if (!attendant.has_notified()) notify(assignment.order, records, *ending);
  log_info("in all {}", tenancy.spending());
  return *ending;
}

}  // namespace ablate::cloud
