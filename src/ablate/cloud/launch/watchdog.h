#pragma once

#include <cstdint>
#include <string>

#include "ablate/cloud/remote/workers.h"
#include "ablate/cloud/tpu.h"

// The start-up script by which a TPU deletes itself, and the files through which we talk to it.
namespace ablate::cloud {

// ABLATE_IDLE_SECONDS, and the waits that follow from it.
struct Timeouts {
  static Timeouts from_environment();

  double heartbeat() const { return static_cast<double>(idle) / 30; }
  int64_t grace() const { return 1 + idle / 15; }                  // between the job's end and the deletion
  double rest() const { return static_cast<double>(idle) / 180; }  // between two processes that use the chips
  double silence() const { return static_cast<double>(idle) / 3; }

  int64_t idle = 0;
};

struct Deadlines {
  // For a budget of `seconds`, or 0 for none. The job stops before the TPU does, and the TPU before the budget ends.
  static Deadlines within(double seconds, bool keeps);

  int64_t job_seconds = 0;  // 0 for no limit
  int64_t tpu_seconds = 0;
  bool keeps = false;         // neither idleness nor the job's end deletes it
  bool is_unwatched = false;  // it gets no watchdog, so no later deadline can end it either
};

// A launch's folder on each worker, from the home folder.
std::string folder_on_worker(const std::string& launch);

// create_tpu() for a spec that it completes with the settings' runtime, account and network, our ssh key and the
// watchdog, which needs only Bash, curl and the machine's own account, and whose time counts from the first boot.
// It asks again in another way if a policy, or the quota of addresses, leaves one.
Creation create_watched(Session& session, TpuSpec spec, const Deadlines& deadlines,
                        const std::function<bool()>& is_interrupted);
// Whether the TPU was created with a watchdog of these deadlines.
bool has_watchdog(const Tpu& tpu, const Deadlines& deadlines);
// Under OS Login each account has its own home on a worker, and the watchdog looks for jobs in one alone.
bool watches_our_jobs(Session& session, const Tpu& tpu);

// Throws unless the script runs on worker 0, and Google would let it delete the TPU.
void check_watchdog(const Workers& workers, const std::function<bool()>& gives_up);
// Replaces the deadlines, counting from now.
void send_deadlines(const Workers& workers, const std::string& launch, const Deadlines& deadlines);

// On a worker, in the launch's folder.
bool job_is_out_of_time();
void tell_watchdog_of_end();

}  // namespace ablate::cloud
