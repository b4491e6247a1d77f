#include "ablate/cloud/launch/see_through.h"

#include "ablate/base/log.h"
#include "ablate/cloud/interruption.h"
#include "ablate/cloud/launch/host.h"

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

}  // namespace

Ending see_through(Session& session, const Records& records, Tenancy& tenancy, const Assignment& assignment,
                   const std::function<bool()>& gives_up) {
  // Nobody is there to run the command again for a controller. Each outage has been waited out for minutes.
  constexpr int kOutagesForAController = 20;
  const bool is_controller = !session.controller.empty();
  tenancy.release_if_foreign();
  Attendant attendant(session, records, tenancy, assignment, gives_up);
  std::optional<Ending> ending;
  try {
    for (int outages = 0; !ending;) {
      try {
        ending = use_one_tpu(tenancy, attendant, gives_up);
      } catch (const CloudError& error) {
        if (!is_controller || error.failure != Failure::kUnavailable || ++outages > kOutagesForAController) throw;
        log_warning("{}", error.what());
      }
    }
  } catch (const std::exception& error) {
    if (attendant.is_at_work()) {
      log_info("the job goes on, and the same command attaches again{}",
               tenancy.keeps()
                   ? ""
                   : strf("; the TPU deletes itself at the end, or now with `{}`", tenancy.deletion_command()));
    } else {
      give_back(tenancy, false);
    }
    if (!Interruption::has_come() && (is_controller || !attendant.is_at_work()))
      notify(assignment.order, records, {1, error.what()});
    throw;
  }
  give_back(tenancy, true);
  if (!attendant.has_notified()) notify(assignment.order, records, *ending);
  log_info("in all {}", tenancy.spending());
  return *ending;
}

}  // namespace ablate::cloud
