#include "ablate/cloud/remote/ssh/login.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/cloud/project/accounts.h"
#include "ablate/cloud/project/policies.h"
#include "ablate/cloud/remote/workers.h"
#include "ablate/cloud/tpu_service.h"
#include "ablate/io/http.h"

namespace ablate::cloud {
namespace {

std::string primary_name(const Json& profile) {
  std::string name;
  for (const Json& account : list_at(profile, "/posixAccounts")) {
    if (name.empty() || text_at(account, "/primary") == "true") name = text_at(account, "/username");
  }
  return name;
}

// The TPU's own metadata beats the project's.
bool uses_os_login(const Session& session, const Tpu& tpu) {
  if (tpu.metadata.contains(kOsLoginAttribute)) return lowercase(tpu.metadata.at(kOsLoginAttribute)) == "true";
  if (session.settings.find(Key::kLogin)) return wants_os_login(session);
  try {
    const Call call = {Service::kCompute, "projects/" + session.project(), "read the project's metadata", true};
    return std::ranges::any_of(
        list_at(send("GET", call, nullptr), "/commonInstanceMetadata/items"), [](const Json& item) {
          return text_at(item, "/key") == kOsLoginAttribute && lowercase(text_at(item, "/value")) == "true";
        });
  } catch (const CloudError& error) {
    log_debug("{}", error.what());
    return false;
  }
}

void add_key_to_metadata(Session& session, const Tpu& tpu) {
  const std::string line = key_line(SshKey::load().public_key);
  const auto keys_of = [](Tpu each) { return std::string(trim(each.metadata["ssh-keys"])); };
  if (std::ranges::count(split(keys_of(tpu), '\n'), line) > 0 || !session.will("set ssh-keys on " + tpu.name)) return;
  const auto service = service_of(session, tpu.api);
  // Others may have added theirs since `tpu` was read.
  const std::string keys = keys_of(service->find(tpu.zone, tpu.name).value_or(tpu));
  std::map<std::string, std::string> values = {{"ssh-keys", keys + (keys.empty() ? "" : "\n") + line}};
  if (tpu.api == TpuApi::kCompute && !is_made_by_ablate(tpu.labels)) values[kGuestAttributes] = "TRUE";
  service->set_metadata(tpu, values);
}

HostIdentity identity_in(const Json& attributes, const Tpu& tpu) {
  HostIdentity identity = {.instance = tpu.api == TpuApi::kCompute ? tpu.name : ""};
  for (const Json& item : list_at(attributes, "/queryValue/items")) {
    const std::string key = text_at(item, "/key");
    const std::string value(trim(text_at(item, "/value")));
    // Anything on the VM can write these, and they go into a file of known hosts and a command.
    if (key == "hostname" && is_made_of(value, "-")) identity.instance = value;
    if ((key.starts_with("ssh-") || key.starts_with("ecdsa-")) && is_made_of(key + value, "+/=-@."))
      identity.keys.push_back(strf("{} {}", key, value));
  }
  return identity;
}

bool forbids_guest_attributes(const Session& session) {
  try {
    return is_enforced(session, kNoGuestAttributes);
  } catch (const CloudError& error) {
    log_debug("{}", error.what());
    return false;
  }
}

}  // namespace

std::string os_login_name(Session& session) {
  const std::string key = SshKey::load().public_key;
  const std::string account = signed_in_account();
  const auto call = [&](const char* method, const std::string& doing) {
    return Call{Service::kOsLogin, strf("users/{}{}?projectId={}", url_encode(account, "@"), method, session.project()),
                doing};
  };
  Json profile = send("GET", call("/loginProfile", "read the OS Login profile of " + account), nullptr);
  const auto is_it = [&](const Json& each) { return trim(text_at(each, "/key")) == key; };
  if (!std::ranges::any_of(profile.value("sshPublicKeys", Json::object()), is_it) || primary_name(profile).empty()) {
    const std::string doing = "add our ssh key to the OS Login profile of " + account;
    if (!session.will(doing)) return "";
    profile = send("POST", call(":importSshPublicKey", doing), {{"key", key}})["loginProfile"];
  }
  std::string name = primary_name(profile);
  if (!is_made_of(name, "._-"))
    fail("OS Login has no user name for {}; ask your organisation's administrator", account);
  return name;
}

std::string authorize_key(Session& session, const Tpu& tpu) {
  if (uses_os_login(session, tpu)) return os_login_name(session);
  add_key_to_metadata(session, tpu);
  return kLoginName;
}

std::vector<HostIdentity> identify_hosts(const Session& session, const Tpu& tpu,
                                         const std::function<bool()>& gives_up) {
  constexpr double kLongestBoot = 300;
  // The TPU API refuses in the same words whether the keys are late or forbidden.
  constexpr int kRefusalsBeforeDoubt = 5;
  const auto service = service_of(session, tpu.api);
  std::vector<HostIdentity> hosts;
  int refusals = 0;
  const auto are_known = [&] {
    if (gives_up && gives_up()) fail("interrupted");
    hosts.clear();
    try {
      for (const Json& worker : service->host_attributes(tpu)) hosts.push_back(identity_in(worker, tpu));
    } catch (const CloudError& error) {
      if (!error.is_refusal() || error.failure == Failure::kPermission) throw;
      if (error.failure == Failure::kPolicy || session.policies.contains(kNoGuestAttributes) ||
          (++refusals == kRefusalsBeforeDoubt && forbids_guest_attributes(session))) {
        hosts.assign(tpu.workers.size(), identity_in({}, tpu));
        return true;
      }
    }
    const auto lacks_keys = [](const HostIdentity& host) { return host.keys.empty(); };
    if (hosts.size() == tpu.workers.size() && std::ranges::none_of(hosts, lacks_keys)) return true;
    if (const auto now = service->find(tpu.zone, tpu.name); now && now->state == TpuState::kReady) return false;
    throw explained(Failure::kPreempted, "read the host keys of " + tpu.name, "it is no longer ready");
  };
  if (!wait_until(are_known, kLongestBoot)) {
    fail(
        "{} has not published its ssh host keys; it does so when it starts, so stop and start it, or create it again. "
        "If the policy {} forbids that, `ablate cloud check` must be able to read it",
        tpu.name, kNoGuestAttributes);
  }
  return hosts;
}

}  // namespace ablate::cloud
