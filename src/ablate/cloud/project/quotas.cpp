#include "ablate/cloud/project/quotas.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/cloud/rest.h"
#include "ablate/runtime/compile/tpu_compiler.h"

namespace ablate::cloud {
namespace {

// What the names of a type's quotas have in them, as in tpu-v5s-litepod, tpu-v6e-preemptible and CT6E.
std::string word_in_quotas(const std::string& type) {
  if (type.empty()) return "tpu";
  const std::string family = type.substr(0, type.find('-'));
  return family == "v5litepod" ? "lite" : family == "v6e" || family == "v5p" ? family.substr(1) : family;
}

bool is_near_allowed(const CloudSettings& settings, const std::string& place) {
  const auto lies_in_it = [&](const std::string& zone) { return region_of(zone) == place; };
  return place.empty() || settings.allows(place) || std::ranges::any_of(settings.allowed_places(), lies_in_it);
}

// Each grant is like "512 in us-east5-a".
void add_grants(const CloudSettings& settings, const std::string& metric, const Json& limit,
                std::map<std::string, std::vector<std::string>>& grants) {
  const std::string word = word_in_quotas(settings.find(Key::kTpuType).value_or(""));
  for (const Json& bucket : list_at(limit, "/quotaBuckets")) {
    const std::string name(trim(metric + " " + text_at(bucket, "/dimensions/tpu_family")));
    const std::string zone = text_at(bucket, "/dimensions/zone");
    const std::string place = zone.empty() ? text_at(bucket, "/dimensions/region") : zone;
    // -1 says that this limit is not the one that counts.
    const int64_t amount = parse_integer(text_at(bucket, "/effectiveLimit")).value_or(0);
    if (amount > 0 && lowercase(name).find(word) != std::string::npos && is_near_allowed(settings, place))
      grants[name].push_back(strf("{} {}", amount, place.empty() ? "by default" : "in " + place));
  }
}

}  // namespace

Finding check_tpu_quota(const Session& session, TpuApi api) {
  const std::string path = strf("projects/{}/services/{}.googleapis.com/consumerQuotaMetrics?pageSize=200",
                                session.project(), api_name(api));
  std::map<std::string, std::vector<std::string>> grants;
  for_each_page({Service::kQuotas, path, "read the quotas", true}, [&](const Json& page) {
    for (const Json& metric : list_at(page, "/metrics")) {
      const std::string name = last_part(text_at(metric, "/metric"));
      if (name.find("tpu") == std::string::npos) continue;
      for (const Json& limit : list_at(metric, "/consumerQuotaLimits"))
        add_grants(session.settings, name, limit, grants);
    }
  });
  if (grants.empty()) {
    return caveat(strf("none is listed for a {}{}; ask for some under IAM & Admin > Quotas",
                       session.settings.find(Key::kTpuType).value_or("TPU"),
                       session.settings.find(Key::kZones) ? " in TPU_ZONES" : ""));
  }
  std::vector<std::string> lines;
  lines.reserve(grants.size());
  for (const auto& [name, places] : grants) lines.push_back(strf("{}: {}", name, join(places)));
  return {"", true, join(lines, "; ")};
}

Finding check_address_quota(const Session& session, const std::string& region) {
  const std::optional<std::string> type = session.settings.find(Key::kTpuType);
  const int64_t hosts = type ? TpuType::parse(*type).hosts : 1;
  const Call call = {Service::kCompute, strf("projects/{}/regions/{}", session.project(), region), "read the quotas",
                     true};
  for (const Json& quota : list_at(send("GET", call, nullptr), "/quotas")) {
    if (text_at(quota, "/metric") != "IN_USE_ADDRESSES") continue;
    const double unused = quota.value("limit", 0.0) - quota.value("usage", 0.0);
    const std::string detail = strf("{:g} are free in {}", unused, region);
    if (unused >= static_cast<double>(hosts)) return {"", true, detail};
    return caveat(strf("{}, and a {} needs {}; it would need internal addresses", detail, type.value_or("TPU"), hosts));
  }
  return {"", true, "there is no limit in " + region};
}

}  // namespace ablate::cloud
