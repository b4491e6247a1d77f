#include "ablate/cloud/remote/connect.h"

#include "ablate/base/clock.h"
#include "ablate/io/bucket/access.h"

namespace ablate::cloud {

std::optional<Workers> connect_if_allowed(Session& session, const Tpu& tpu, const std::string& which,
                                          const std::function<bool()>& gives_up) {
  constexpr double kSecondsToBoot = 300;
  constexpr double kSecondsOtherwise = 45;
  if (tpu.state != TpuState::kReady || tpu.workers.empty()) {
    throw ConnectionLost(strf("the TPU {} is {}; {}", tpu.name, tpu.google_state,
                              tpu.state == TpuState::kStopped ? "start it with `ablate tpu start`"
                              : tpu.state == TpuState::kLost
                                  ? "replace it with `ablate tpu create`"
                                  : "see `ablate tpu status`, and try again when it is ready"));
  }
  const size_t changes = session.changes().size();
  authorize_key(session, tpu, SshKey::load().public_key);
  const bool key_is_new = session.changes().size() > changes;
  if (key_is_new && session.is_dry_run()) return std::nullopt;

  const std::vector<std::vector<std::string>> keys = host_keys(session, tpu, gives_up);
  std::vector<Host> hosts;
  hosts.reserve(tpu.workers.size());
  for (size_t i = 0; i < tpu.workers.size(); ++i) {
    hosts.push_back({static_cast<int64_t>(i), tpu.workers[i].address(), keys.at(i)});
  }
  Workers workers = Workers(tpu.name, hosts).choose(which);
  const bool is_young = unix_seconds() - tpu.created < 6 * kSecondsToBoot;
  const double usual = key_is_new || is_young ? kSecondsToBoot : kSecondsOtherwise;
  workers.wait_until_reachable(static_cast<double>(seconds_in("ABLATE_CLOUD_PATIENCE", static_cast<int64_t>(usual))),
                               gives_up);
  return workers;
}

Workers required(std::optional<Workers> workers) {
  if (!workers) fail("this needs our ssh key on the TPU, which a dry run does not add; `ablate tpu ssh true` adds it");
  return *std::move(workers);
}

Workers connect(Session& session, const Tpu& tpu, const std::function<bool()>& gives_up) {
  return required(connect_if_allowed(session, tpu, "all", gives_up));
}

}  // namespace ablate::cloud
