#pragma once

#include "ablate/cloud/launch/tpu_lease.h"
#include "ablate/cloud/remote/jobs.h"

namespace ablate::cloud {

struct Assignment {
  std::string job_stem() const { return prefix + "-" + digest.substr(0, 8) + "-"; }
  bool is_done_by(const std::string& job) const { return job.starts_with(job_stem()); }

  JobSpec job_spec;
  std::string prefix;  // of the jobs' names: the launch
  std::string digest;  // two jobs with the same one do the same work
  Variables variables;
};

// Sees a launch's job through on one TPU: starts it unless it is running, and passes on its progress.
class JobMonitor {
 public:
  JobMonitor(Session& session, const Records& records, TpuLease& lease, const Assignment& assignment,
             std::function<bool()> is_interrupted);

  // Nothing when the TPU is lost first.
  std::optional<Ending> attend(const Tpu& tpu);

  // Whether the job may be running. If so, our own troubles are no reason to delete the TPU.
  bool is_at_work() const { return is_at_work_; }
  // Whether a host has seen to the mail.
  bool has_notified() const { return has_notified_; }

 private:
  void start(const Tpu& tpu);
  std::optional<Ending> follow();
  std::optional<Ending> ending_in_bucket();
  bool has_fallen_silent();

  Session& session_;
  const Records& records_;
  TpuLease& lease_;
  const Assignment& assignment_;
  std::function<bool()> is_interrupted_;
  Timeouts timeouts_ = Timeouts::from_environment();

  std::string job_;
  std::optional<JobWatcher> watcher_;
  bool is_at_work_ = false;
  bool has_notified_ = false;
  bool has_connected_ = false;
  int restarts_ = 0;
  int silences_ = 0;
  double heard_ = 0;  // by our clock
  double last_mark_ = 0;
};

}  // namespace ablate::cloud
