#include "ablate/cloud/launch/watchdog.h"

#include <algorithm>
#include <cmath>

#include "ablate/base/clock.h"
#include "ablate/cloud/ledger.h"
#include "ablate/cloud/project/network.h"
#include "ablate/cloud/project/policies.h"
#include "ablate/cloud/remote/ssh/login.h"
#include "ablate/cloud/rest.h"
#include "ablate/io/bucket/access.h"

namespace ablate::cloud {
namespace {

constexpr const char* kScript =
#include "embedded/watchdog.sh.inc"
    ;
constexpr const char* kLoginAttribute = "ablate-login";

void equip(Session& session, TpuSpec& spec, const Deadlines& deadlines) {
  constexpr int64_t kShortestRun = 30;  // that Compute Engine takes
  const Timeouts timeouts = Timeouts::from_environment();
  spec.runtime_version = session.settings.find(Key::kRuntimeVersion).value_or("");
  spec.service_account = session.settings.find(Key::kServiceAccountEmail).value_or("");
  spec.seconds_to_show = timeouts.heartbeat();
  spec.guest_attributes = !session.policies.contains(kNoGuestAttributes);
  spec.internal_ips = spec.internal_ips || wants_internal_ips(session);
  join_network(session, spec);
  const bool os_login = wants_os_login(session);
  const std::string login = os_login ? spec.metadata[kLoginAttribute] = os_login_name(session) : kLoginName;
  spec.ssh_key = os_login ? "" : SshKey::load().public_key;
  if (deadlines.tpu_seconds > 0) spec.max_run_seconds = std::max(kShortestRun, deadlines.tpu_seconds);
  if (deadlines.is_unwatched) return;
  spec.startup_script = "#!/bin/bash\n" +
                        shell_exports({{"url", deletion_url(session, spec)},
                                       {"login", login},
                                       {"folder", folder_on_worker(spec.name)},
                                       {"allowed", std::to_string(deadlines.tpu_seconds)},
                                       {"keeps", deadlines.keeps ? "1" : "0"},
                                       {"idle", std::to_string(timeouts.idle)},
                                       {"grace", std::to_string(timeouts.grace())}}) +
                        kScript;
}

}  // namespace

Timeouts Timeouts::from_environment() { return {std::max<int64_t>(1, seconds_in("ABLATE_IDLE_SECONDS", 900))}; }

Deadlines Deadlines::within(double seconds, bool keeps) {
  if (seconds == 0) return {.keeps = keeps};
  const double margin = std::min(30.0, seconds / 10);
  const auto whole = [](double value) { return static_cast<int64_t>(std::clamp(value, 1.0, 1e9)); };
  return {whole(seconds - 2 * margin), whole(seconds - margin), keeps};
}

std::string folder_on_worker(const std::string& launch) { return ".ablate/launch/" + launch; }

Creation create_watched(Session& session, TpuSpec spec, const Deadlines& deadlines,
                        const std::function<bool()>& is_interrupted) {
  for (;;) {
    equip(session, spec, deadlines);
    try {
      return create_tpu(session, spec, is_interrupted);
    } catch (const CloudError& error) {
      if (!error.is_refusal() || !learn_from(error, session, spec)) throw;
    }
  }
}

bool has_watchdog(const Tpu& tpu, const Deadlines& deadlines) {
  const auto script = tpu.metadata.find("startup-script");
  const std::string limit = shell_exports({{"allowed", std::to_string(deadlines.tpu_seconds)}});
  return script != tpu.metadata.end() && script->second.find(limit) != std::string::npos;
}

bool watches_our_jobs(Session& session, const Tpu& tpu) {
  return !tpu.metadata.contains(kLoginAttribute) || tpu.metadata.at(kLoginAttribute) == os_login_name(session);
}

void check_watchdog(const Workers& workers, const std::function<bool()>& gives_up) {
  std::string status;
  const auto has_answer = [&] {
    if (gives_up()) fail("interrupted");
    status = trim(workers.only(0).run({{"cat", "/var/lib/ablate/status"}}).front().output);
    return status == "200" || status == "403";
  };
  wait_until(has_answer, Timeouts::from_environment().silence());
  if (status.empty()) fail("the start-up script of {} did not run, so the TPU could not delete itself", workers.tpu());
  if (status != "200") {
    fail(
        "{} could not delete itself, since Google answers it with HTTP status {}; give its service account the role "
        "TPU Admin (on Compute Engine, Compute Instance Admin), or name another in SERVICE_ACCOUNT_EMAIL",
        workers.tpu(), status);
  }
}

void send_deadlines(const Workers& workers, const std::string& launch, const Deadlines& deadlines) {
  // By the worker's clock, which may differ from ours.
  constexpr const char* kWrite = R"(now=$(date +%s)
echo "$(($1 ? now + $1 : 0)) $(($2 ? now + $2 : 0)) $3" >terms.new && mv terms.new terms)";
  const Words values = {std::to_string(deadlines.job_seconds), std::to_string(deadlines.tpu_seconds),
                        deadlines.keeps ? "1" : "0"};
  workers.check({bash(kWrite, values), folder_on_worker(launch)}, "set the deadline");
}

bool job_is_out_of_time() {
  const double limit = parse_number(split(read_file("terms"), ' ').front()).value_or(0);
  return limit > 0 && unix_seconds() >= limit;
}

void tell_watchdog_of_end() { write_file("ended", ""); }

}  // namespace ablate::cloud
