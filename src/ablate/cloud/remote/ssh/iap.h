#pragma once

#include <string>

#include "ablate/cloud/remote/ssh/shell.h"

// Identity-Aware Proxy, Google's way to the ssh port of a machine that has no external address.
namespace ablate::cloud {

// The addresses from which it connects.
inline constexpr const char* kIapRange = "35.235.240.0/20";

// For ssh's ProxyCommand. It calls relay_through_iap().
Words iap_command(const std::string& project, const std::string& zone, const std::string& instance);

// Joins our standard input and output to the machine's ssh port, until either side ends.
void relay_through_iap(const std::string& project, const std::string& zone, const std::string& instance);

}  // namespace ablate::cloud
