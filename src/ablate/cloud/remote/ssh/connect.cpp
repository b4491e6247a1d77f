#include "ablate/cloud/remote/ssh/connect.h"

#include <algorithm>
#include <utility>

#include "ablate/base/clock.h"
#include "ablate/base/log.h"
#include "ablate/cloud/project/policies.h"
#include "ablate/cloud/remote/ssh/iap.h"
#include "ablate/cloud/remote/ssh/login.h"
#include "ablate/cloud/rest.h"
#include "ablate/io/bucket/access.h"

namespace ablate::cloud {
namespace {

enum class Route : uint8_t { kExternal, kInternal, kIap };

// The likelier first. An internal address may be in reach from the same network, a VPN or the user's jump host.
std::vector<Route> routes_to(const Session& session, const Tpu& tpu, const std::vector<HostIdentity>& identities) {
  const bool is_inside = !session.controller.empty();
  if (!tpu.workers.front().external_ip.empty())
    return is_inside ? std::vector{Route::kInternal, Route::kExternal} : std::vector{Route::kExternal};
  if (identities.front().instance.empty()) return {Route::kInternal};
  return is_inside || !is_made_by_ablate(tpu.labels) ? std::vector{Route::kInternal, Route::kIap}
                                                     : std::vector{Route::kIap, Route::kInternal};
}

Workers workers_by(Route route, const Session& session, const Tpu& tpu, const std::vector<HostIdentity>& identities,
                   const std::string& login) {
  std::vector<Host> hosts;
  for (const Worker& worker : tpu.workers) {
    const HostIdentity& identity = identities.at(hosts.size());
    Host host = {.index = std::ssize(hosts),
                 .address = route == Route::kExternal ? worker.external_ip : worker.internal_ip,
                 .host_keys = identity.keys,
                 .login = login};
    if (route == Route::kIap) host.proxy = iap_command(session.project(), tpu.zone, identity.instance);
    if (identity.keys.empty())
      host.first_use =
          strf("{} {} {} {} {}", session.project(), tpu.id, tpu.created, host.index, static_cast<int>(route));
    hosts.push_back(host);
  }
  return {tpu.name, hosts};
}

Workers first_that_answers(const std::vector<Workers>& routes, double seconds, const std::function<bool()>& gives_up) {
  const Workers* open = nullptr;
  std::vector<std::string> problems;
  const auto is_open = [&](const Workers& route) {
    try {
      route.only(route.list().front().index).run({{"true"}});
      open = &route;
    } catch (const ConnectionLost& error) {
      problems.emplace_back(error.what());
    }
    return open != nullptr;
  };
  const auto is_over = [&] {
    const bool is_first = std::exchange(problems, {}).empty();
    if (std::ranges::any_of(routes, is_open)) return true;
    if (is_first) log_info("waiting for ssh on {}", routes.front().tpu());
    return gives_up && gives_up();
  };
  wait_until(is_over, seconds);
  if (open == nullptr) throw ConnectionLost(join(problems, "\n"));
  return *open;
}

}  // namespace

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
  const std::string login = authorize_key(session, tpu);
  const bool key_is_new = session.changes().size() > changes;
  if (key_is_new && session.is_dry_run()) return std::nullopt;

  const std::vector<HostIdentity> identities = identify_hosts(session, tpu, gives_up);
  if (identities.front().keys.empty())
    log_warning("the policy {} hides the host keys of {}, so the first that are seen are trusted", kNoGuestAttributes,
                tpu.name);
  if (identities.front().instance.empty() && tpu.workers.front().external_ip.empty() && session.controller.empty()) {
    log_warning(
        "it also hides the name by which IAP finds a TPU of the TPU API, so ssh needs a VPN or a jump host; "
        "`ablate run --detach` needs neither");
  }
  std::vector<Workers> routes;
  for (const Route route : routes_to(session, tpu, identities))
    routes.push_back(workers_by(route, session, tpu, identities, login).choose(which));
  const bool is_young = unix_seconds() - tpu.started < 6 * kSecondsToBoot;
  const double usual = key_is_new || is_young ? kSecondsToBoot : kSecondsOtherwise;
  const auto seconds = static_cast<double>(seconds_in("ABLATE_CLOUD_PATIENCE", static_cast<int64_t>(usual)));
  Workers workers = routes.size() == 1 ? routes.front() : first_that_answers(routes, seconds, gives_up);
  workers.wait_until_reachable(seconds, gives_up);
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
