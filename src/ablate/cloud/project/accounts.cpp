#include "ablate/cloud/project/accounts.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "ablate/base/log.h"
#include "ablate/cloud/tpu_service.h"
#include "ablate/io/bucket/access.h"
#include "ablate/io/http.h"

namespace ablate::cloud {
namespace {

// Their tokens have no scope that shows the address.
std::string service_account_here() {
  const GoogleAccess access = GoogleAccess::from_settings();
  const auto address_in = [](const std::string& key) {
    return text_at(Json::parse(key, nullptr, false), "/client_email");
  };
  if (access.kind == GoogleAccess::Kind::kApplicationDefault)
    return address_in(read_file(environment("GOOGLE_APPLICATION_CREDENTIALS").value_or(access.origin)));
  if (access.kind != GoogleAccess::Kind::kMachine) return address_in(access.key);
  access_token();  // which fails unless this machine is one of Google's
  const HttpRequest request = {.url = strf("http://{}/computeMetadata/v1/instance/service-accounts/default/email",
                                           environment("GCE_METADATA_ROOT").value_or("metadata.google.internal")),
                               .method = "GET",
                               .headers = {"Metadata-Flavor: Google"}};
  HttpResponse response;
  with_retries([&] { response = http_exchange(request); });
  return response.ok() ? std::string(trim(response.body)) : "";
}

std::string account_of_tpus(const Session& session) {
  if (auto named = session.settings.find(Key::kServiceAccountEmail)) return *named;
  const Call call = {Service::kCompute, "projects/" + session.project(), "find the default service account", true};
  return text_at(send("GET", call, nullptr), "/defaultServiceAccount");
}

// Those that it has on the project itself. One from a group or a folder does not show.
std::set<std::string> roles_of(const Session& session, const std::string& account) {
  const Call call = {Service::kProjects, strf("projects/{}:getIamPolicy", session.project()), "read the roles", true};
  std::set<std::string> roles;
  for (const Json& binding : list_at(send("POST", call, Json::object()), "/bindings")) {
    if (std::ranges::count(list_at(binding, "/members"), Json("serviceAccount:" + account)) > 0)
      roles.insert(last_part(text_at(binding, "/role")));
  }
  return roles;
}

// To be told that a made-up name is missing, it needs the right to delete.
void probe_deletion(const Session& session, TpuApi api, const std::string& zone) {
  const Tpu missing = {.name = strf("ablate-probe-{}", std::random_device()()), .zone = zone};
  change("DELETE", service_of(session, api)->deletion(missing), nullptr);
}

}  // namespace

std::string signed_in_account() {
  const char* doing = "tell whose credentials these are";
  std::string address = service_account_here();
  if (address.empty()) address = text_at(send("GET", {Service::kOauth, "userinfo", doing}, nullptr), "/email");
  if (address.empty()) throw explained(Failure::kCredentials, doing, "they do not show an e-mail address");
  return address;
}

std::optional<std::string> signed_in_person() {
  try {
    if (service_account_here().empty()) return signed_in_account();
  } catch (const CloudError& error) {
    // Or we would pass for someone else.
    if (error.failure == Failure::kUnavailable) throw;
    log_debug("{}", error.what());
  }
  return std::nullopt;
}

std::optional<std::string> doubt_of_deletion(const Session& session, TpuApi api, const std::string& zone) {
  const std::vector<std::string> enough =
      api == TpuApi::kTpu ? std::vector<std::string>{"tpu.admin", "editor", "owner"}
                          : std::vector<std::string>{"compute.instanceAdmin.v1", "compute.instanceAdmin",
                                                     "compute.admin", "editor", "owner"};
  try {
    if (!session.controller.empty()) {
      probe_deletion(session, api, zone);
      return std::nullopt;
    }
    const std::string account = account_of_tpus(session);
    const std::set<std::string> roles = roles_of(session, account);
    if (std::ranges::any_of(enough, [&](const std::string& role) { return roles.contains(role); })) return std::nullopt;
    return strf("{} has no role on the project that lets a TPU delete itself, such as roles/{}", account, enough[0]);
  } catch (const CloudError& error) {
    return strf("it is not known whether a TPU could delete itself ({})", error.reason);
  }
}

void confirm_queueing(const Session& session, TpuApi api, const std::string& zone) {
  const std::optional<std::string> doubt = doubt_of_deletion(session, api, zone);
  if (!doubt) return;
  if (!session.confirm) return log_warning("{}; one that the queue grants later may bill until you delete it", *doubt);
  try {
    session.ask(
        strf("{}. One that is granted while this command is not running may bill until you delete it. Wait in "
             "the queue of {} anyway?",
             *doubt, api_title(api)));
  } catch (const Error&) {
    const std::string reason = *doubt + "; --yes accepts that";
    throw CloudError(Failure::kUnguarded, "nothing was queued, since " + reason, reason);
  }
}

}  // namespace ablate::cloud
