#include "ablate/cloud/firewall.h"

#include <arpa/inet.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/cloud/network.h"
#include "ablate/cloud/remote/iap.h"
#include "ablate/cloud/rest.h"

namespace ablate::cloud {
namespace {

constexpr int64_t kSshPort = 22;
constexpr const char* kWorld = "0.0.0.0/0";

bool covers_ssh(const Json& entry) {
  const std::string protocol = text_at(entry, "/IPProtocol");
  const Json ports = list_at(entry, "/ports");
  const auto holds_port = [](const Json& range) {
    const std::vector<std::string> ends = split(range.get<std::string>(), '-');
    return parse_integer(ends.front()) <= kSshPort && kSshPort <= parse_integer(ends.back());
  };
  return (protocol == "tcp" || protocol == "6" || protocol == "all") &&
         (ports.empty() || std::ranges::any_of(ports, holds_port));
}

bool lets_ssh_in(const Json& rule, const std::string& network) {
  const Json tags = list_at(rule, "/targetTags");
  return last_part(text_at(rule, "/network")) == network && text_at(rule, "/direction") != "EGRESS" &&
         text_at(rule, "/disabled") != "true" && !rule.contains("targetServiceAccounts") &&
         (tags.empty() || std::ranges::count(tags, Json(kNetworkTag)) > 0) &&
         std::ranges::any_of(list_at(rule, "/allowed"), covers_ssh);
}

bool serves(const std::string& range, bool through_iap) {
  return through_iap ? range == kIapRange || range == kWorld : range != kIapRange && !range.starts_with("10.");
}

}  // namespace

// An address alone means only itself.
std::string narrow_range(const std::string& text) {
  constexpr int64_t kWidest = 8;
  const std::vector<std::string> parts = split(text, '/');
  const int64_t bits = parts.size() == 1 ? 32 : parse_integer(parts.back()).value_or(0);
  in_addr address{};
  if (parts.size() > 2 || ::inet_pton(AF_INET, parts.front().c_str(), &address) != 1 || bits < kWidest || bits > 32) {
    reject(
        "--allow-ssh-from must be your own IPv4 address or range, such as 203.0.113.7 or 203.0.113.0/24, and no "
        "wider than /{}",
        kWidest);
  }
  return strf("{}/{}", parts.front(), bits);
}

Finding check_firewall(Session& session, const std::string& source, bool through_iap) {
  const std::string network = network_name(session);
  const std::string path = strf("projects/{}/global/firewalls", network_project(session));
  std::vector<std::string> sources;
  for_each_page({Service::kCompute, path, "list the firewall's rules"}, [&](const Json& page) {
    for (const Json& rule : list_at(page, "/items")) {
      for (const Json& range : lets_ssh_in(rule, network) ? list_at(rule, "/sourceRanges") : Json::array()) {
        if (serves(range, through_iap) || range == source) sources.push_back(range);
      }
    }
  });
  const std::string doing = strf("let {} reach ssh on the TPUs that ablate creates", source);
  if (!source.empty() && std::ranges::count(sources, source) == 0 && session.will(doing)) {
    Json rule = {{"name", "ablate-ssh-" + sha256(network == "default" ? source : network + source).substr(0, 8)},
                 {"network", "global/networks/" + network},
                 {"sourceRanges", Json::array({source})},
                 {"targetTags", Json::array({kNetworkTag})}};
    rule["allowed"][0] = {{"IPProtocol", "tcp"}, {"ports", Json::array({std::to_string(kSshPort)})}};
    // A rule takes no labels.
    rule["description"] = compact_json(session.ledger.record({"firewall", session.project(), "", rule["name"]}));
    change("POST", {Service::kCompute, path, doing}, rule);
    sources.push_back(source);
  }
  if (through_iap && std::ranges::none_of(sources, [](const std::string& range) { return serves(range, true); })) {
    return {"", false,
            strf("no rule lets ssh in from Google's tunnel; run `ablate cloud check --allow-ssh-from {}`", kIapRange)};
  }
  if (sources.empty()) {
    return {"", false, "no rule lets ssh in from outside; run `ablate cloud check --allow-ssh-from YOUR_ADDRESS`"};
  }
  const bool is_open = std::ranges::count(sources, kWorld) > 0;
  return {"", true, is_open ? "ssh is open to the world, by a rule that is not ours" : "ssh from " + join(sources)};
}

}  // namespace ablate::cloud
