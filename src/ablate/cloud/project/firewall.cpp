#include "ablate/cloud/project/firewall.h"

#include <arpa/inet.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/cloud/project/network.h"
#include "ablate/cloud/remote/ssh/iap.h"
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

std::string rules_path(const Session& session) {
  return strf("projects/{}/global/firewalls", network_project(session));
}

std::vector<Json> ssh_rules(const Session& session) {
  std::vector<Json> rules;
  for_each_page({Service::kCompute, rules_path(session), "list the firewall's rules"}, [&](const Json& page) {
    for (const Json& rule : list_at(page, "/items")) {
      if (lets_ssh_in(rule, network_name(session))) rules.push_back(rule);
    }
  });
  return rules;
}

// A private range or a service account is taken to include ours.
bool admits_our_machines(const Json& rule) {
  const auto is_inside = [](const Json& entry) {
    const std::string range = entry;
    const int64_t second = parse_integer(split(range + ".", '.').at(1)).value_or(0);
    return range == kWorld || range.starts_with("10.") || range.starts_with("192.168.") ||
           (range.starts_with("172.") && second / 16 == 1);
  };
  return std::ranges::count(list_at(rule, "/sourceTags"), Json(kNetworkTag)) > 0 ||
         rule.contains("sourceServiceAccounts") || std::ranges::any_of(list_at(rule, "/sourceRanges"), is_inside);
}

// False in a dry run.
bool add_rule(Session& session, const char* field, const std::string& source, const std::string& who) {
  const std::string network = network_name(session);
  const std::string doing = strf("let {} reach ssh on the TPUs that ablate creates", who);
  if (!session.will(doing)) return false;
  Json rule = {{"name", "ablate-ssh-" + sha256(network == "default" ? source : network + source).substr(0, 8)},
               {"network", "global/networks/" + network},
               {field, Json::array({source})},
               {"targetTags", Json::array({kNetworkTag})}};
  rule["allowed"][0] = {{"IPProtocol", "tcp"}, {"ports", Json::array({std::to_string(kSshPort)})}};
  // A rule takes no labels.
  rule["description"] = compact_json(session.ledger.record({"firewall", session.project(), "", rule["name"]}));
  change("POST", {Service::kCompute, rules_path(session), doing}, rule);
  return true;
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
  const std::vector<Json> rules = ssh_rules(session);
  std::vector<std::string> sources;
  for (const Json& rule : rules) {
    for (const Json& range : list_at(rule, "/sourceRanges")) {
      if (serves(range, through_iap) || range == source) sources.push_back(range);
    }
  }
  if (!source.empty() && std::ranges::count(sources, source) == 0 && add_rule(session, "sourceRanges", source, source))
    sources.push_back(source);
  if (!source.empty() && std::ranges::none_of(rules, admits_our_machines))
    add_rule(session, "sourceTags", kNetworkTag, "ablate's controllers and TPUs");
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

std::optional<std::string> obstacle_to_controller(const Session& session) {
  const std::vector<Json> rules = ssh_rules(session);
  // With none at all, either a firewall policy decides, which we do not read, or we shall not reach the controller.
  if (rules.empty() || std::ranges::any_of(rules, admits_our_machines)) return std::nullopt;
  const std::string known = text_at(rules.front(), "/sourceRanges/0");
  return strf(
      "no firewall rule of the network {} lets a controller reach its TPU's ssh; `ablate cloud check "
      "--allow-ssh-from {}` adds one",
      network_name(session), known.empty() ? "YOUR_ADDRESS" : known);
}

}  // namespace ablate::cloud
