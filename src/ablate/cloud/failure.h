#pragma once

#include <cstdint>
#include <string>

#include "ablate/base/error.h"
#include "ablate/base/json.h"

namespace ablate::cloud {

enum class Failure : uint8_t {
  kCapacity,     // the zone has none now; another zone, or a later try, may
  kQuota,        // trying again here is useless; another zone may have quota
  kPreempted,    // while it was being created
  kReservation,  // the reservation is used up
  kZone,         // the zone is closed to this project, or does not offer the type
  kPermission,
  kApiDisabled,
  kCredentials,
  kNotFound,
  kExists,
  kBusy,         // the resource is in use, or in a state that forbids this
  kInvalid,      // Google refuses the request as it is
  kUnavailable,  // 429, 5xx or no answer, for longer than our patience: the request may have taken effect
};

// What Google refused, with what to do about it. Exit status 1.
class CloudError : public Error {
 public:
  CloudError(Failure kind, const std::string& message) : Error(message), failure(kind) {}

  // Whether the same request may succeed in another zone.
  bool is_of_zone() const { return failure <= Failure::kZone; }

  Failure failure;
};

// "cannot DOING: REASON. ADVICE"
CloudError explained(Failure failure, const std::string& doing, const std::string& reason);
// Reads the `error` of a reply or, with `http_status` 0, of an operation. `doing` is like "create the TPU x".
CloudError failure_of(int http_status, const Json& error, const std::string& doing);

}  // namespace ablate::cloud
