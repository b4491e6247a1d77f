#include "ablate/cloud/project/network.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/cloud/tpu_service.h"

namespace ablate::cloud {

std::string network_name(const Session& session) {
  return last_part(session.settings.find(Key::kNetwork).value_or("default"));
}

std::string network_project(const Session& session) {
  return owner_of_network(session.project(), session.settings.find(Key::kNetwork).value_or(""));
}

std::vector<Subnet> list_subnets(const Session& session) {
  std::vector<Subnet> subnets;
  for_each_in_compute(network_project(session), "subnetworks", "", [&](const Json& subnet) {
    // The others are for load balancers and the like.
    const std::string purpose = text_at(subnet, "/purpose");
    if (!purpose.empty() && purpose != "PRIVATE" && purpose != "PRIVATE_RFC_1918") return;
    subnets.push_back({text_at(subnet, "/name"), last_part(text_at(subnet, "/network")),
                       last_part(text_at(subnet, "/region")), text_at(subnet, "/privateIpGoogleAccess") == "true"});
  });
  return subnets;
}

Subnet choose_subnet(const Session& session, const std::vector<Subnet>& subnets, const std::string& region,
                     bool internal_ips) {
  const std::string network = network_name(session);
  const std::optional<std::string> name = session.settings.find(Key::kSubnetwork);
  std::vector<Subnet> fitting = subnets;
  std::erase_if(fitting, [&](const Subnet& each) {
    return each.network != network || each.region != region || each.name != name.value_or(each.name);
  });
  if (fitting.empty()) {
    throw explained(Failure::kNetwork, "join the network",
                    strf("the network {} has no subnet {}in {}", network, name ? *name + " " : "", region));
  }
  if (!internal_ips) return fitting.front();
  const auto open = std::ranges::find_if(fitting, &Subnet::reaches_google);
  if (open != fitting.end()) return *open;
  const std::string reason = strf(
      "with an internal address it could neither reach the bucket nor delete itself; run `gcloud compute networks "
      "subnets update {} --region {} --enable-private-ip-google-access`",
      fitting.front().name, region);
  throw CloudError(Failure::kNetwork, "cannot join the network: " + reason, reason);
}

void join_network(const Session& session, TpuSpec& spec) {
  spec.network = session.settings.find(Key::kNetwork).value_or("");
  spec.subnetwork = session.settings.find(Key::kSubnetwork).value_or("");
  if (spec.network.empty() && !spec.internal_ips) return;
  std::vector<Subnet> subnets;
  try {
    subnets = list_subnets(session);
  } catch (const CloudError& error) {
    // The right to use a subnet is enough.
    if (error.failure != Failure::kPermission && error.failure != Failure::kApiDisabled) throw;
    return log_debug("{}", error.what());
  }
  spec.subnetwork = choose_subnet(session, subnets, region_of(spec.zone), spec.internal_ips).name;
}

}  // namespace ablate::cloud
