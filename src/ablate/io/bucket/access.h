#pragma once

#include <cstdint>
#include <string>

namespace ablate {

// Where Cloud Storage is and who we are there, as the environment and `.env` say.
struct GoogleAccess {
  enum class Kind : uint8_t { kNone, kServiceAccount, kApplicationDefault, kMachine };

  // kMachine is the last resort, which only a request to the machine's metadata server can confirm.
  static GoogleAccess from_settings();

  // What to do when the credentials are refused, or lack a right.
  std::string advice() const;

  Kind kind = Kind::kNone;
  std::string key;       // of kServiceAccount, as JSON; a secret
  std::string origin;    // names the credentials in messages
  std::string endpoint;  // empty for Google's own
  int64_t patience = 0;  // seconds for which a failing request is tried again
};

// An OAuth token in force, from Google's library; a secret. `afresh` drops the one that it has kept. Throws
// AccessError, or NetworkError when a later try may succeed.
std::string google_token(bool afresh = false);

// The origin that one of gcloud's CLOUDSDK_API_ENDPOINT_OVERRIDES_* variables names, or else "".
std::string endpoint_override(const char* variable);

// A whole number of seconds from the environment.
int64_t seconds_in(const char* variable, int64_t usual);

}  // namespace ablate
