#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/base/json.h"
#include "ablate/cloud/failure.h"

// Google's REST APIs. Safe to use from any thread. A 429, a 5xx or a lost reply is tried again, and a refused token is
// renewed; all else throws CloudError. So a change may be sent twice: expect kExists or kNotFound.
namespace ablate::cloud {

enum class Service : uint8_t {
  kTpu,
  kCompute,
  kStorage,
  kArtifacts,
  kServiceUsage,
  kQuotas,
  kProjects,
  kOsLogin,
  kOauth
};

// Such as "https://tpu.googleapis.com/v2/", unless gcloud's CLOUDSDK_API_ENDPOINT_OVERRIDES_* moves it.
std::string base_url(Service service);

// An OAuth token in force; a secret.
std::string access_token();

struct Call {
  Service service;
  std::string path;          // below base_url(), with its query
  std::string doing;         // completes "cannot ...", as in "list the TPUs in us-central2-b"
  bool is_optional = false;  // we can do without the answer, so it is not waited for
};

// Nothing when there is no such resource.
std::optional<Json> get(const Call& call);
// `body` may be null.
Json send(const std::string& method, const Call& call, const Json& body);
// Calls `use` with each page.
void for_each_page(const Call& call, const std::function<void(const Json&)>& use);

// Waits for an operation that `call` began, and throws its error. Returns early once `gives_up`.
void finish(const Call& call, const Json& operation, const std::function<bool()>& gives_up = {});
// send() and finish(). What is to be created may be there already, and what is to be deleted may be gone.
void change(const std::string& method, const Call& call, const Json& body);

// The text at a JSON pointer such as "/state/state", or "".
std::string text_at(const Json& value, const std::string& pointer);
// The list there, or an empty one.
Json list_at(const Json& value, const std::string& pointer);
std::map<std::string, std::string> map_at(const Json& value, const std::string& pointer);
// What follows the last '/' of a resource's name or link.
std::string last_part(const std::string& link);

// Asks, with growing pauses, until `is_done`. False when `seconds` have passed first.
bool wait_until(const std::function<bool()>& is_done, double seconds);

}  // namespace ablate::cloud
