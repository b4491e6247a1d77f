#include "ablate/cloud/check.h"

#include <arpa/inet.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/base/process.h"
#include "ablate/cloud/rest.h"
#include "ablate/cloud/tpu.h"
#include "ablate/io/bucket/access.h"

namespace ablate::cloud {
namespace {

constexpr int64_t kSshPort = 22;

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

bool lets_ssh_in(const Json& rule) {
  const Json tags = list_at(rule, "/targetTags");
  return last_part(text_at(rule, "/network")) == "default" && text_at(rule, "/direction") != "EGRESS" &&
         text_at(rule, "/disabled") != "true" && !rule.contains("targetServiceAccounts") &&
         (tags.empty() || std::ranges::count(tags, Json(kNetworkTag)) > 0) &&
         std::ranges::any_of(list_at(rule, "/allowed"), covers_ssh);
}

// Those of the project's own machines, and of Google's tunnel, which we do not use.
bool is_internal(const std::string& range) { return range.starts_with("10.") || range == "35.235.240.0/20"; }

Finding check_firewall(Session& session, const std::string& source) {
  const std::string path = strf("projects/{}/global/firewalls", session.project());
  std::vector<std::string> sources;
  for_each_page({Service::kCompute, path, "list the firewall's rules"}, [&](const Json& page) {
    for (const Json& rule : list_at(page, "/items")) {
      for (const Json& range : lets_ssh_in(rule) ? list_at(rule, "/sourceRanges") : Json::array()) {
        if (!is_internal(range) || range == source) sources.push_back(range);
      }
    }
  });
  const std::string doing = strf("let {} reach ssh on the TPUs that ablate creates", source);
  if (!source.empty() && std::ranges::count(sources, source) == 0 && session.will(doing)) {
    Json rule = {{"name", "ablate-ssh-" + sha256(source).substr(0, 8)},
                 {"network", "global/networks/default"},
                 {"sourceRanges", Json::array({source})},
                 {"targetTags", Json::array({kNetworkTag})}};
    rule["allowed"][0] = {{"IPProtocol", "tcp"}, {"ports", Json::array({std::to_string(kSshPort)})}};
    // A rule takes no labels.
    rule["description"] = compact_json(session.ledger.record({"firewall", session.project(), "", rule["name"]}));
    change("POST", {Service::kCompute, path, doing}, rule);
    sources.push_back(source);
  }
  if (sources.empty()) {
    return {"", false, "no rule lets ssh in from outside; run `ablate cloud check --allow-ssh-from YOUR_ADDRESS`"};
  }
  const bool is_open = std::ranges::count(sources, "0.0.0.0/0") > 0;
  return {"", true, is_open ? "ssh is open to the world, by a rule that is not ours" : "ssh from " + join(sources)};
}

Finding check_api(Session& session, const std::string& api) {
  const std::string path = strf("projects/{}/services/{}", session.project(), api);
  if (text_at(send("GET", {Service::kServiceUsage, path, "see whether it is on"}, nullptr), "/state") == "ENABLED") {
    return {"", true, "on"};
  }
  Finding off = {"", false, "off; `ablate cloud check --yes` enables it"};
  try {
    session.ask(strf("Enable {} in {}?", api, session.project()));
  } catch (const Error&) {
    return off;
  }
  if (!session.will("enable " + api)) return off;
  change("POST", {Service::kServiceUsage, path + ":enable", "enable " + api}, Json::object());
  return {"", true, "enabled"};
}

Finding check_credentials() {
  access_token();
  return {"", true, "from " + GoogleAccess::from_settings().origin};
}

}  // namespace

std::vector<Finding> check_project(Session& session, const std::string& ssh_source) {
  const std::string source = ssh_source.empty() ? "" : narrow_range(ssh_source);
  session.project();
  for (const KeyInfo& info : key_table()) session.settings.find(info.key);

  std::vector<Finding> findings;
  const auto examine = [&](const std::string& subject, const std::function<Finding()>& check) {
    try {
      findings.push_back(check());
    } catch (const Error& error) {
      findings.push_back({"", false, error.what()});
    }
    findings.back().subject = subject;
    return findings.back().is_sound;
  };
  for (const char* name : {"ssh", "rsync"}) {
    const std::optional<fs::path> program = find_program(name);
    findings.push_back({name, program.has_value(), program.value_or("missing; install it with your package manager")});
  }
  if (!examine("credentials", check_credentials)) return findings;
  for (const std::string name : {"tpu", "compute", "storage", "artifactregistry"}) {
    const std::string api = name + ".googleapis.com";
    examine(api, [&] { return check_api(session, api); });
  }
  examine("firewall", [&] { return check_firewall(session, source); });
  return findings;
}

}  // namespace ablate::cloud
