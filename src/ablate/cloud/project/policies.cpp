#include "ablate/cloud/project/policies.h"

#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/cloud/rest.h"

namespace ablate::cloud {

bool is_enforced(const Session& session, const std::string& policy) {
  const Call call = {Service::kProjects, strf("projects/{}:getEffectiveOrgPolicy", session.project()),
                     "read the organisation's policies", true};
  const Json found = send("POST", call, {{"constraint", "constraints/" + policy}});
  // A list of the machines that may is unlikely to name ours.
  return text_at(found, "/booleanPolicy/enforced") == "true" || text_at(found, "/listPolicy/allValues") == "DENY" ||
         !list_at(found, "/listPolicy/allowedValues").empty();
}

bool learn_from(const CloudError& refusal, Session& session, TpuSpec& spec) {
  const auto is_news = [&](const char* policy) {
    return refusal.reason.find(policy) != std::string::npos && session.policies.insert(policy).second;
  };
  const char* remedy = nullptr;
  if ((is_news(kNoExternalIps) || refusal.failure == Failure::kAddresses) && !spec.internal_ips &&
      !session.settings.find(Key::kIps)) {
    spec.internal_ips = true;
    remedy = "with internal addresses";
  }
  if (is_news(kRequireOsLogin) && !session.settings.find(Key::kLogin)) remedy = "with OS Login";
  if (is_news(kNoGuestAttributes)) remedy = "without guest attributes";
  if (remedy != nullptr) log_info("{}; asking again {}", refusal.reason, remedy);
  return remedy != nullptr;
}

bool wants_internal_ips(const Session& session) {
  const std::optional<std::string> chosen = session.settings.find(Key::kIps);
  return chosen ? chosen == "internal" : session.policies.contains(kNoExternalIps);
}

bool wants_os_login(const Session& session) {
  const std::optional<std::string> chosen = session.settings.find(Key::kLogin);
  return chosen ? chosen == "os-login" : session.policies.contains(kRequireOsLogin);
}

}  // namespace ablate::cloud
