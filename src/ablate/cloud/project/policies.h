#pragma once

#include <string>

#include "ablate/cloud/tpu.h"

// The policies of an organisation that bear on a TPU.
namespace ablate::cloud {

inline constexpr const char* kNoExternalIps = "compute.vmExternalIpAccess";
inline constexpr const char* kRequireOsLogin = "compute.requireOsLogin";
inline constexpr const char* kNoGuestAttributes = "compute.disableGuestAttributesAccess";
inline constexpr const char* kNoDefaultRoles = "iam.automaticIamGrantsForDefaultServiceAccounts";

// Throws CloudError, as it does for the many who may not read policies.
bool is_enforced(const Session& session, const std::string& policy);

// Notes what a refusal tells, in the session or else in the spec. False unless a new request would be another one.
bool learn_from(const CloudError& refusal, Session& session, TpuSpec& spec);

// Whether a new TPU gets internal addresses alone, or OS Login: as the settings say, or else as Google has demanded.
bool wants_internal_ips(const Session& session);
bool wants_os_login(const Session& session);

}  // namespace ablate::cloud
