#pragma once

#include <cstdint>
#include <string>

#include "ablate/cloud/remote/workers.h"
#include "ablate/cloud/tpu.h"

// The start-up script by which a TPU deletes itself, and the files through which we talk to it.
namespace ablate::cloud {

// ABLATE_IDLE_SECONDS, and the waits that follow from it.
struct Patience {
  static Patience from_environment();

  double heartbeat() const { return static_cast<double>(idle) / 30; }
  int64_t grace() const { return 1 + idle / 15; }  // between the job's end and the deletion
  double silence() const { return static_cast<double>(idle) / 3; }

  int64_t idle = 0;
};

struct Terms {
  // For a budget of `seconds`, or 0 for none. The job stops before the TPU does, and the TPU before the budget ends.
  static Terms within(double seconds, bool keeps);

  int64_t job_seconds = 0;  // 0 for no limit
  int64_t tpu_seconds = 0;
  bool keeps = false;  // neither idleness nor the job's end deletes it
};

// A launch's folder on each worker, from the home folder.
std::string folder_on_worker(const std::string& launch);

// Completes the spec with the settings' runtime and account, our ssh key and the watchdog.
// That needs only Bash, curl and the machine's own account; its time counts from the first boot.
void equip(const Session& session, TpuSpec& spec, const Terms& terms);
// Whether the TPU was created with this spec's watchdog.
bool has_watchdog(const Tpu& tpu, const TpuSpec& spec);

// Throws unless the script runs on worker 0, and Google would let it delete the TPU.
void check_watchdog(const Workers& workers, const std::function<bool()>& gives_up);
// Replaces the terms, counting from now.
void send_terms(const Workers& workers, const std::string& launch, const Terms& terms);

// On a worker, in the launch's folder.
bool job_is_out_of_time();
void tell_watchdog_of_end();

}  // namespace ablate::cloud
