#pragma once

#include <string>
#include <vector>

#include "ablate/cloud/tpu.h"

namespace ablate::cloud {

struct Subnet {
  std::string name;
  std::string network;
  std::string region;
  bool reaches_google = false;  // Private Google Access, without which an internal address reaches no API
};

// TPU_NETWORK's name, and the project that owns it.
std::string network_name(const Session& session);
std::string network_project(const Session& session);
// Of all that project's networks.
std::vector<Subnet> list_subnets(const Session& session);

// The one that a TPU in `region` joins. Throws CloudError, which is a refusal, if there is none that will do.
Subnet choose_subnet(const Session& session, const std::vector<Subnet>& subnets, const std::string& region,
                     bool internal_ips);
// Gives the spec its network and subnet, or throws the same.
void join_network(const Session& session, TpuSpec& spec);

}  // namespace ablate::cloud
