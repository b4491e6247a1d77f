#pragma once

#include <string>

#include "ablate/cloud/check.h"

namespace ablate::cloud {

// An IPv4 address or range, as a range. Throws InputError for one that is wide.
std::string narrow_range(const std::string& text);

// Whether ssh reaches our TPUs: from outside, or with `through_iap` from Google's tunnel. Unless `source` is empty, it
// first lets that range in.
Finding check_firewall(Session& session, const std::string& source, bool through_iap);

}  // namespace ablate::cloud
