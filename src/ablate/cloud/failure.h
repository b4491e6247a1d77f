#pragma once

#include <cstdint>
#include <string>

#include "ablate/base/error.h"
#include "ablate/base/json.h"

namespace ablate::cloud {

enum class Failure : uint8_t {
  kCapacity,     // the zone has none now; another zone, or a later try, may
  kPreempted,    // while it was being created
  kReservation,  // which Google also says to those who have none
  kQuota,        // trying again here is useless; another zone, or the other API, may have quota
  kZone,         // the zone is closed to this project, or does not offer the type
  kNetwork,      // the network is missing, or has no fitting subnet in the region
  kAddresses,    // the region's external addresses are used up
  kPolicy,       // the organisation forbids it
  kPermission,
  kNotFound,
  kExists,
  kBusy,       // the resource is in use, or in a state that forbids this
  kInvalid,    // Google refuses the request as it is
  kUnguarded,  // we did not queue, since the TPU might be unable to delete itself
  kApiDisabled,
  kCredentials,
  kUnavailable,  // 429, 5xx or no answer, for longer than our patience: the request may have taken effect
};

// What Google refused, with what to do about it. Exit status 1.
class CloudError : public Error {
 public:
  CloudError(Failure kind, const std::string& message, std::string cause = "")
      : Error(message), failure(kind), reason(std::move(cause)) {}

  bool is_shortage() const { return failure <= Failure::kReservation; }
  bool is_lack_of_quota() const { return failure == Failure::kQuota || failure == Failure::kAddresses; }
  // Whether the request has had no effect, and another place may grant it.
  bool is_refusal() const { return failure < Failure::kApiDisabled; }

  Failure failure;
  std::string reason;               // without the advice
  bool follows_lost_reply = false;  // an earlier try of the request got no answer
};

const char* advice_on(Failure failure);
// "cannot DOING: REASON. ADVICE"
CloudError explained(Failure failure, const std::string& doing, const std::string& reason);
// Reads the `error` of a reply or, with `http_status` 0, of an operation. `doing` is like "create the TPU x".
CloudError failure_of(int http_status, const Json& error, const std::string& doing);

}  // namespace ablate::cloud
