#include "ablate/cloud/project/check.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/process.h"
#include "ablate/cloud/containers.h"
#include "ablate/cloud/project/accounts.h"
#include "ablate/cloud/project/firewall.h"
#include "ablate/cloud/project/network.h"
#include "ablate/cloud/project/policies.h"
#include "ablate/cloud/project/quotas.h"
#include "ablate/cloud/rest.h"
#include "ablate/io/bucket/access.h"

namespace ablate::cloud {
namespace {

Finding check_api(Session& session, const std::string& api) {
  const std::string path = strf("projects/{}/services/{}", session.project(), api);
  if (text_at(send("GET", {Service::kServiceUsage, path, "see whether it is on"}, nullptr), "/state") == "ENABLED") {
    return {"", true, "on"};
  }
  Finding off = {"", false, "off; `ablate cloud check --yes` enables it"};
  try {
    session.ask(strf("Enable {} in {}?", api, session.project()));
  } catch (const Error&) {
    return off;
  }
  if (!session.will("enable " + api)) return off;
  change("POST", {Service::kServiceUsage, path + ":enable", "enable " + api}, Json::object());
  return {"", true, "enabled"};
}

Finding check_credentials() {
  access_token();
  return {"", true, "from " + GoogleAccess::from_settings().origin};
}

// Notes them in the session, for the checks that follow.
Finding check_policies(Session& session) {
  static const std::map<std::string, const char*> kEffects = {
      {kNoExternalIps, "TPUs get internal addresses, and ssh goes through IAP"},
      {kRequireOsLogin, "ssh uses OS Login, for which you need the role Compute OS Admin Login"},
      {kNoGuestAttributes, "a TPU's host key is trusted when it is first seen"},
      {kNoDefaultRoles, "the default service account has only the roles that you give it"}};
  std::vector<std::string> lines;
  for (const auto& [policy, effect] : kEffects) {
    if (!is_enforced(session, policy)) continue;
    session.policies.insert(policy);
    lines.push_back(strf("{}: {}", policy, effect));
  }
  if (session.policies.contains(kNoExternalIps) && !wants_internal_ips(session))
    return {"", false, strf("{} forbids what TPU_IPS asks for; unset it", kNoExternalIps)};
  if (session.policies.contains(kRequireOsLogin) && !wants_os_login(session))
    return {"", false, strf("{} forbids what TPU_LOGIN asks for; unset it", kRequireOsLogin)};
  return lines.empty() ? Finding{"", true, "none bears on a TPU"} : caveat(join(lines, "; "));
}

Finding check_network(const Session& session, const std::optional<std::string>& region) {
  const std::vector<Subnet> subnets = list_subnets(session);
  const std::string network = network_name(session);
  std::set<std::string> networks;
  for (const Subnet& subnet : subnets) networks.insert(subnet.network);
  if (!networks.contains(network)) {
    return {"", false,
            strf("there is no network {}; set TPU_NETWORK to {}", network,
                 networks.empty() ? "a shared one, like projects/HOST/global/networks/NAME"
                                  : join({networks.begin(), networks.end()}, " or "))};
  }
  if (!region) return {"", true, network};
  try {
    const Subnet subnet = choose_subnet(session, subnets, *region, wants_internal_ips(session));
    return {"", true, strf("{}, with the subnet {} in {}", network, subnet.name, *region)};
  } catch (const CloudError& error) {
    return {"", false, error.reason};
  }
}

Finding check_service_account(const Session& session, const std::vector<TpuApi>& apis) {
  for (const TpuApi api : apis) {
    if (const auto doubt = doubt_of_deletion(session, api)) return caveat(*doubt);
  }
  return {"", true, "a TPU can delete itself"};
}

Finding check_detach(const Session& session) {
  if (const auto obstacle = obstacle_to_controller(session)) return caveat(*obstacle);
  if (const auto doubt = doubt_of_deletion(session, TpuApi::kCompute))
    return caveat("a controller is a VM, and " + *doubt);
  return {"", true,
          strf("a controller can delete itself. Its account also needs Service Account User{}, which is not checked",
               wants_os_login(session) ? " and Compute OS Admin Login" : "")};
}

Finding check_bucket(const Session& session, const std::optional<std::string>& region) {
  const std::optional<Container> bucket = find_bucket(session, session.settings.bucket());
  if (!bucket) return {"", true, "the first launch creates gs://" + session.settings.bucket()};
  std::vector<std::string> warnings;
  if (bucket->retention_days > 0) warnings.push_back(soft_delete_warning(*bucket));
  if (region && region != bucket->location)
    warnings.push_back(strf("it is in {}, so traffic with a TPU in {} bills", bucket->location, *region));
  return warnings.empty() ? Finding{"", true, strf("gs://{} in {}", bucket->name, bucket->location)}
                          : caveat(join(warnings, "; "));
}

}  // namespace

std::vector<Finding> check_project(Session& session, const std::string& ssh_source) {
  const std::string source = ssh_source.empty() ? "" : narrow_range(ssh_source);
  session.project();
  for (const KeyInfo& info : key_table()) session.settings.find(info.key);

  std::vector<Finding> findings;
  const auto examine = [&](const std::string& subject, const std::function<Finding()>& check) {
    try {
      findings.push_back(check());
    } catch (const Error& error) {
      findings.push_back({"", false, error.what()});
    }
    findings.back().subject = subject;
    return findings.back().is_sound;
  };
  for (const char* name : {"ssh", "rsync"}) {
    const std::optional<fs::path> program = find_program(name);
    findings.push_back({name, program.has_value(), program.value_or("missing; install it with your package manager")});
  }
  if (!examine("credentials", check_credentials)) return findings;
  for (const std::string name : {"tpu", "compute", "storage", "artifactregistry"}) {
    const std::string api = name + ".googleapis.com";
    examine(api, [&] { return check_api(session, api); });
  }
  // A launch needs no right to read these.
  const auto try_to_read = [&](const std::string& subject, const std::function<Finding()>& check) {
    examine(subject, [&] {
      try {
        return check();
      } catch (const CloudError& error) {
        return caveat("not checked: " + error.reason);
      }
    });
  };
  const std::optional<std::string> region = session.settings.likeliest_region();
  const std::optional<std::string> type = session.settings.find(Key::kTpuType);
  const std::vector<TpuApi> apis = type ? apis_for({.type = *type}) : std::vector{TpuApi::kTpu, TpuApi::kCompute};
  // Only the checks below, and that before a queue, need it.
  try_to_read("cloudresourcemanager.googleapis.com", [&] {
    const Finding found = check_api(session, "cloudresourcemanager.googleapis.com");
    return found.is_sound ? found : caveat(found.detail);
  });
  try_to_read("policies", [&] { return check_policies(session); });
  if (wants_os_login(session))
    examine("oslogin.googleapis.com", [&] { return check_api(session, "oslogin.googleapis.com"); });
  try_to_read("network", [&] { return check_network(session, region); });
  examine("firewall", [&] { return check_firewall(session, source, wants_internal_ips(session)); });
  try_to_read("service account", [&] { return check_service_account(session, apis); });
  try_to_read("--detach", [&] { return check_detach(session); });
  for (const TpuApi api : apis) try_to_read(api_name(api) + " quota", [&] { return check_tpu_quota(session, api); });
  if (region && !wants_internal_ips(session))
    try_to_read("addresses", [&] { return check_address_quota(session, *region); });
  try_to_read("bucket", [&] { return check_bucket(session, region); });
  return findings;
}

}  // namespace ablate::cloud
