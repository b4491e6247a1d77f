#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ablate/cloud/tpu.h"

// The keys by which a TPU knows us, and we know it.
namespace ablate::cloud {

// Puts our key into the caller's OS Login profile unless it is there, and gives their name on every machine. In a dry
// run that may be unknown, and is then "".
std::string os_login_name(Session& session);

// Lets our key in, by OS Login or by the TPU's metadata, and gives the name to log in with.
std::string authorize_key(Session& session, const Tpu& tpu);

struct HostIdentity {
  std::vector<std::string> keys;  // each like "ssh-ed25519 AAAA..."
  std::string instance;           // Compute Engine's name for the machine
};

// Of each worker. Waits until all have published theirs. Where a policy forbids that, they are as good as empty.
std::vector<HostIdentity> identify_hosts(const Session& session, const Tpu& tpu, const std::function<bool()>& gives_up);

}  // namespace ablate::cloud
