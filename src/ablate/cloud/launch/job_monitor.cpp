#include "ablate/cloud/launch/job_monitor.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ablate/base/clock.h"
#include "ablate/base/log.h"
#include "ablate/cloud/launch/host.h"
#include "ablate/cloud/remote/package.h"
#include "ablate/cloud/remote/provide.h"
#include "ablate/cloud/remote/ssh/connect.h"
#include "ablate/cloud/rest.h"
#include "ablate/train/checkpoint_writer.h"

namespace ablate::cloud {
namespace {

// Of what may well recur, unlike a preemption, and would then bill for ever.
constexpr int kMostRetries = 2;
constexpr double kSlack = 600;  // seconds by which a VM's start may follow its creation

}  // namespace

JobMonitor::JobMonitor(Session& session, const Records& records, TpuLease& lease, const Assignment& assignment,
                       std::function<bool()> is_interrupted)
    : session_(session),
      records_(records),
      lease_(lease),
      assignment_(assignment),
      is_interrupted_(std::move(is_interrupted)),
      job_(lease.account().job),
      is_at_work_(!job_.empty() && !records.ending(job_) && lease.look().value_or(Tpu()).state == TpuState::kReady) {}

void JobMonitor::start(const Tpu& tpu) {
  const Workers workers = connect(session_, tpu, is_interrupted_);
  has_connected_ = true;
  // This fails if another client has taken over, as it may while a laptop sleeps.
  lease_.note(job_);
  const std::string stem = assignment_.job_stem();
  std::string running;
  for (const JobRecord& job : list_jobs(workers)) {
    if (job.has_ended() || !job.name.starts_with(assignment_.prefix)) continue;
    if (job.name.starts_with(stem)) {
      running = job.name;
    } else {
      cancel_job(workers, job.name);
    }
  }
  is_at_work_ = !running.empty();
  const Deadlines deadlines = lease_.deadlines();
  send_deadlines(workers, assignment_.prefix, deadlines);
  if (const double left = tpu.deadline - unix_seconds();
      tpu.deadline > 0 && left + kSlack < static_cast<double>(deadlines.tpu_seconds)) {
    log_warning("Google still deletes {} in {}, by its first limit; the same command then goes on", tpu.name,
                human_duration(left));
  }
  if (running.empty()) {
    if (lease_.needs_watchdog()) check_watchdog(workers, is_interrupted_);
    log_info("setting up {}", tpu.name);
    ship_package(workers);
    provide_plugin(workers, platform_of(assignment_.job_spec));
    if (!assignment_.job_spec.requirements.empty()) provide(workers, Tool::kPip);
    records_.write(assignment_.job_spec);
  }
  if (is_interrupted_()) return;
  job_ = running.empty() ? strf("{}{:x}", stem, std::llround(10 * unix_seconds())) : running;
  lease_.note(job_);
  Variables variables = assignment_.variables;
  variables[kTpuTypeVariable] = tpu.type;
  if (const double seconds = lease_.account().rentals.back().checkpoint_seconds; seconds > 0)
    variables[kCheckpointSecondsVariable] = strf("{}", seconds);
  // Also when attaching, since an earlier client may have reached only some of the workers.
  submit_job(workers, {.name = job_,
                       .command = {"ablate", "host", records_.study_folder().str(), job_},
                       .folder = folder_on_worker(assignment_.prefix),
                       .variables = variables});
  is_at_work_ = true;
  log_info("{} job {} on {}; it goes on without this machine", running.empty() ? "started" : "attached to", job_,
           tpu.name);
  const bool numbers = workers.list().size() > 1;
  watcher_.emplace(workers, job_, [numbers](const auto& worker, std::string_view line) {
    log_info("{}{}", numbers ? strf("[{}] ", worker.index) : "", trim(line));
  });
}

std::optional<Ending> JobMonitor::ending_in_bucket() {
  std::optional<Ending> ending = is_at_work_ ? records_.ending(job_) : std::nullopt;
  has_notified_ = ending && !ending->owes_mail;
  return ending;
}

std::optional<Ending> JobMonitor::follow() {
  constexpr int64_t kSeconds = 10;
  const std::vector<JobRecord> jobs = watcher_ ? watcher_->watch(kSeconds) : std::vector<JobRecord>();
  if (auto ending = ending_in_bucket()) return ending;
  for (const JobRecord& job : jobs) {
    if (job.state == JobState::kCancelled)
      return Ending{1, "the job was cancelled; the same command goes on from here"};
    if (!job.has_ended() || (job.worker > 0 && records_.ending(job_, std::to_string(job.worker)))) continue;
    // As when a machine restarts, or shuts down to be preempted.
    const std::string problem = strf("the job on worker {} broke off with status {}", job.worker, job.status);
    if (++restarts_ > kMostRetries) return Ending{1, problem + "; its messages are above"};
    log_info("{}; starting it again", problem);
    watcher_.reset();
    break;
  }
  return std::nullopt;
}

// ssh may fail only on our side, and then the hosts still write to the bucket.
bool JobMonitor::has_fallen_silent() {
  const double mark = records_.mark(job_, "0").value_or(Mark()).time;
  if (std::exchange(last_mark_, mark) != mark) heard_ = monotonic_seconds();
  return monotonic_seconds() - heard_ > timeouts_.silence();
}

std::optional<Ending> JobMonitor::attend(const Tpu& tpu) {
  watcher_.reset();
  restarts_ = 0;
  lease_.note(job_);
  if (!lease_.account().rentals.back().borrowed && session_.controller.empty())
    log_info("{} is ready; `{}` would end its bill", tpu.name, lease_.deletion_command());
  if (session_.controller.empty()) warn_of_lost_mail(assignment_.job_spec, tpu);
  bool was_well = true;
  for (Tpu current = tpu;;) {
    std::exception_ptr trouble;
    bool is_of_connection = false;
    try {
      if (!watcher_) start(current);
      if (auto ending = follow()) return ending;
    } catch (const Error& error) {
      // A preemption can break any step in any way, so it is ruled out first.
      log_debug("{}", error.what());
      trouble = std::current_exception();
      is_of_connection = dynamic_cast<const ConnectionLost*>(&error) != nullptr;
    }
    // A long setup is no silence.
    if (std::exchange(was_well, !trouble)) heard_ = monotonic_seconds();
    if (is_interrupted_()) fail("interrupted");
    const std::optional<Tpu> found = lease_.look();
    if (auto ending = trouble ? ending_in_bucket() : std::nullopt) return ending;
    if (lease_.seconds_left().value_or(1) <= 0) return Ending::out_of_budget();
    if (!found || found->state > TpuState::kReady) {
      if (auto ending = ending_in_bucket()) return ending;
      // Google takes back only a spot TPU like this. A VM that is being deleted shows as stopping.
      const bool was_deleted = !tpu.spot && (!found || found->state != TpuState::kLost);
      is_at_work_ = false;
      if (was_deleted && !lease_.is_out_of_budget())
        return Ending{1, strf("{} was deleted or stopped; the same command goes on from here", tpu.name)};
      log_info("{} is {}", tpu.name, found ? found->google_state : "gone");
      return std::nullopt;
    }
    current = *found;
    if (!trouble) continue;
    if (!is_of_connection) std::rethrow_exception(trouble);
    if (has_fallen_silent()) {
      is_at_work_ = false;
      // If ssh has never worked, a firewall is the likelier cause.
      if (!has_connected_ || ++silences_ > kMostRetries) std::rethrow_exception(trouble);
      log_info("{} is {}, but has not answered for {}", tpu.name, found->google_state,
               human_duration(timeouts_.silence()));
      return std::nullopt;
    }
    wait_until(is_interrupted_, timeouts_.heartbeat() / 10);
  }
}

}  // namespace ablate::cloud
