#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ablate/cloud/remote/workers.h"

namespace ablate::cloud {

// Jobs run detached, one at a time on each worker, in the order of their submission. While one is queued or running,
// a process holds a flock on .ablate/jobs/NAME/alive.
struct JobRequest {
  std::string name;  // letters, digits, '.', '_' and '-'; empty for the next number
  Words command;
  std::string folder = kSourceFolder;
  Variables variables;  // may hold secrets: they reach no command line, and no disk
  // An address that the first worker writes to at the end, and any other on failure. It ships the package.
  std::string notify;
  bool in_container = false;
};

// kLost: it ended with no status, as when the machine restarted.
enum class JobState : uint8_t { kQueued, kRunning, kSucceeded, kFailed, kCancelled, kLost };

std::string job_state_name(JobState state);

// A job on one worker.
struct JobRecord {
  bool has_ended() const { return state != JobState::kQueued && state != JobState::kRunning; }

  std::string name;
  int64_t worker = 0;
  JobState state = JobState::kQueued;
  int status = 0;                                 // the exit status, once it has ended; never 0 unless it succeeded
  int64_t submitted = 0, started = 0, ended = 0;  // Unix times, or 0
  std::string command;
};

// Throws the InputError that submit_job() would, without a TPU.
void check_request(const JobRequest& request);

// Gives the job's name. Safe to repeat: a worker where that name is queued, running or has succeeded does nothing.
std::string submit_job(const Workers& workers, const JobRequest& request);

// Worker by worker, oldest first.
std::vector<JobRecord> list_jobs(const Workers& workers);

// Sends the job's process group SIGTERM, and after 15 seconds SIGKILL. Does nothing to a job that has ended.
void cancel_job(const Workers& workers, const std::string& name);

// Reads a job's log (its standard output and error), and goes on where it stopped, even after ConnectionLost.
class JobWatcher {
 public:
  // `on_line` is called by one thread at a time. Lines come without their ends. Without it no log is read.
  JobWatcher(Workers workers, std::string name, Workers::OnLine on_line = {});

  // Passes on new lines until the job has ended on each worker, or for about `seconds`. Gives a record for each worker
  // that has the job.
  std::vector<JobRecord> watch(int64_t seconds);
  // The same to the job's end. Throws ConnectionLost only when a worker stays out of reach for `patience` seconds.
  std::vector<JobRecord> wait(double patience);

 private:
  Workers workers_;
  std::string name_;
  Workers::OnLine on_line_;
  std::vector<int64_t> offsets_;
};

}  // namespace ablate::cloud
