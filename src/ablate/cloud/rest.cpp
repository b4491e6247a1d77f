#include "ablate/cloud/rest.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <nlohmann/json.hpp>
#include <thread>

#include "ablate/base/files.h"
#include "ablate/base/log.h"
#include "ablate/io/bucket/access.h"
#include "ablate/io/http.h"

namespace ablate::cloud {
namespace {

struct Endpoint {
  const char* variable;
  const char* host;
  const char* path;
};

// In the order of Service.
constexpr std::array<Endpoint, 9> kEndpoints = {{
    {"CLOUDSDK_API_ENDPOINT_OVERRIDES_TPU", "tpu", "/v2/"},
    {"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE", "compute", "/compute/v1/"},
    {"CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", "storage", "/storage/v1/"},
    {"CLOUDSDK_API_ENDPOINT_OVERRIDES_ARTIFACTREGISTRY", "artifactregistry", "/v1/"},
    {"CLOUDSDK_API_ENDPOINT_OVERRIDES_SERVICEUSAGE", "serviceusage", "/v1/"},
    {"CLOUDSDK_API_ENDPOINT_OVERRIDES_SERVICEUSAGE", "serviceusage", "/v1beta1/"},
    {"CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER", "cloudresourcemanager", "/v1/"},
    {"CLOUDSDK_API_ENDPOINT_OVERRIDES_OSLOGIN", "oslogin", "/v1/"},
    {"CLOUDSDK_API_ENDPOINT_OVERRIDES_OAUTH2", "www", "/oauth2/v2/"},
}};

const GoogleAccess& access() {
  static const GoogleAccess kAccess = GoogleAccess::from_settings();
  return kAccess;
}

// A person's login names the project that pays for API calls. Google's C++ library does not pass it on.
const std::string& quota_project() {
  static const std::string kProject = [] {
    if (access().kind != GoogleAccess::Kind::kApplicationDefault) return std::string();
    const std::string file = environment("GOOGLE_APPLICATION_CREDENTIALS").value_or(access().origin);
    return url_encode(text_at(Json::parse(read_file(file), nullptr, false), "/quota_project_id"), ":");
  }();
  return kProject;
}

void sleep_for(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

HttpResponse exchange(const std::string& method, const Call& call, const Json& body, bool new_token) {
  HttpRequest request{.url = base_url(call.service) + call.path, .method = method};
  // An emulator gets no credentials.
  if (access().kind != GoogleAccess::Kind::kNone) {
    request.token = google_token(new_token);
    if (!quota_project().empty() && call.service != Service::kOauth)
      request.headers.push_back("X-Goog-User-Project: " + quota_project());
  } else if (call.service != Service::kStorage) {
    reject(
        "cannot {}: an emulator of Cloud Storage turns credentials off; unset STORAGE_EMULATOR_HOST and "
        "CLOUD_STORAGE_EMULATOR_ENDPOINT",
        call.doing);
  }
  if (!body.is_null()) request.body = compact_json(body);
  request.headers.emplace_back("Content-Type: application/json");
  log_debug("{} {}", method, request.url);
  return http_exchange(request);
}

const Json& value_at(const Json& value, const std::string& pointer) {
  static const Json kNothing;
  const Json::json_pointer place(pointer);
  return value.contains(place) ? value.at(place) : kNothing;
}

}  // namespace

std::string base_url(Service service) {
  const Endpoint& endpoint = kEndpoints.at(static_cast<size_t>(service));
  const std::string moved = service == Service::kStorage ? access().endpoint : endpoint_override(endpoint.variable);
  return (moved.empty() ? strf("https://{}.googleapis.com", endpoint.host) : moved) + endpoint.path;
}

std::string access_token() {
  std::string token;
  with_retries([&] { token = google_token(); });
  return token;
}

Json send(const std::string& method, const Call& call, const Json& body) {
  constexpr double kLongestPause = 15;
  constexpr int kMostRenewals = 2;
  constexpr int kUnusual = 4;
  const double deadline = monotonic_seconds() + static_cast<double>(seconds_in("ABLATE_CLOUD_PATIENCE", 120));
  int renewals = 0;
  bool new_token = false;
  bool has_lost_reply = false;
  double pause = 0.05;
  for (int failures = 1;; ++failures) {
    std::optional<CloudError> error;
    double wait = pause;
    try {
      const HttpResponse response = exchange(method, call, body, std::exchange(new_token, false));
      Json answer = response.body.empty() ? Json::object() : Json::parse(response.body, nullptr, false);
      if (response.ok() && answer.is_object()) return answer;
      // To take a proxy's page for an empty list would hide a TPU.
      if (response.ok()) throw NetworkError("the answer is not Google's");
      error = failure_of(response.status, value_at(answer, "/error"), call.doing);
      error->follows_lost_reply = has_lost_reply;
      wait = std::max(wait, parse_number(response.header("retry-after")).value_or(0));
    } catch (const NetworkError& broken) {
      error = explained(Failure::kUnavailable, call.doing, broken.what());
      if (!broken.transient) throw CloudError(*error);
      has_lost_reply = true;
    }
    if (error->failure == Failure::kCredentials && ++renewals <= kMostRenewals) {
      new_token = true;
      continue;
    }
    if (error->failure != Failure::kUnavailable || monotonic_seconds() > deadline) throw CloudError(*error);
    if (call.is_optional && failures == kUnusual) throw CloudError(*error);
    log_line(failures % kUnusual == 0 ? LogLevel::kWarning : LogLevel::kDebug,
             strf("Google is busy or out of reach; trying again to {}", call.doing));
    sleep_for(std::min(wait, deadline - monotonic_seconds()));
    pause = std::min(2 * pause, kLongestPause);
  }
}

std::optional<Json> get(const Call& call) {
  try {
    return send("GET", call, nullptr);
  } catch (const CloudError& error) {
    if (error.failure != Failure::kNotFound) throw;
    return std::nullopt;
  }
}

void for_each_page(const Call& call, const std::function<void(const Json&)>& use) {
  for (Call next = call;;) {
    const Json page = send("GET", next, nullptr);
    use(page);
    const std::string token = text_at(page, "/nextPageToken");
    if (token.empty()) return;
    next.path =
        strf("{}{}pageToken={}", call.path, call.path.find('?') == std::string::npos ? '?' : '&', url_encode(token));
  }
}

void finish(const Call& call, const Json& operation, const std::function<bool()>& gives_up) {
  // Only the path of Compute Engine's link is followed, so that the token goes nowhere else.
  const std::string link = text_at(operation, "/selfLink");
  const std::string path = link.empty() ? text_at(operation, "/name") : link.substr(link.find("/projects/") + 1);
  Json latest = operation;
  const auto has_ended = [&] { return text_at(latest, "/done") == "true" || text_at(latest, "/status") == "DONE"; };
  const auto is_over = [&] {
    if (has_ended() || (gives_up && gives_up())) return true;
    latest = send("GET", {call.service, path, call.doing}, nullptr);
    return has_ended();
  };
  wait_until(is_over, std::numeric_limits<double>::infinity());
  if (latest.contains("error")) throw failure_of(0, latest["error"], call.doing);
}

void change(const std::string& method, const Call& call, const Json& body) {
  try {
    const Json answer = send(method, call, body);
    if (call.service != Service::kStorage) finish(call, answer);
  } catch (const CloudError& error) {
    if (error.failure != (method == "DELETE" ? Failure::kNotFound : Failure::kExists)) throw;
  }
}

bool wait_until(const std::function<bool()>& is_done, double seconds) {
  constexpr double kLongestPause = 5;
  const double deadline = monotonic_seconds() + seconds;
  double pause = 0.02;
  while (!is_done()) {
    if (monotonic_seconds() > deadline) return false;
    sleep_for(pause);
    pause = std::min(1.3 * pause, kLongestPause);
  }
  return true;
}

std::string text_at(const Json& value, const std::string& pointer) {
  const Json& found = value_at(value, pointer);
  if (found.is_string()) return found;
  return found.is_number() || found.is_boolean() ? found.dump() : "";
}

Json list_at(const Json& value, const std::string& pointer) {
  const Json& found = value_at(value, pointer);
  return found.is_array() ? found : Json::array();
}

std::map<std::string, std::string> map_at(const Json& value, const std::string& pointer) {
  const Json& found = value_at(value, pointer);
  return found.is_object() ? found.get<std::map<std::string, std::string>>() : std::map<std::string, std::string>();
}

std::string last_part(const std::string& link) { return link.substr(link.rfind('/') + 1); }

}  // namespace ablate::cloud
