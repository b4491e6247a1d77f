#pragma once

#include <optional>
#include <string>

#include "ablate/cloud/project/check.h"

namespace ablate::cloud {

// An IPv4 address or range, as a range. Throws InputError for one that is wide.
std::string narrow_range(const std::string& text);

// Whether ssh reaches our TPUs: from outside, or with `through_iap` from Google's tunnel. Unless `source` is empty, it
// first lets that range in, and our own machines.
Finding check_firewall(Session& session, const std::string& source, bool through_iap);

// Why a controller could not reach its TPU's ssh, with the remedy. Nothing if it may. Throws CloudError.
std::optional<std::string> obstacle_to_controller(const Session& session);

}  // namespace ablate::cloud
