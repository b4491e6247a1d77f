#include "ablate/server/guard.h"

#include <arpa/inet.h>

#include <algorithm>

#include "ablate/base/hash.h"

namespace ablate::server {
namespace {

bool is_address_of(int family, const std::string& text) {
  in6_addr address{};
  return ::inet_pton(family, text.c_str(), &address) == 1;
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || (host.starts_with("127.") && is_address_of(AF_INET, host));
}

// Of a Host header, without its port or an IPv6 address's brackets. Empty if it is malformed.
std::string name_in(const std::string& header) {
  const bool bracketed = header.starts_with('[');
  const size_t end = header.find(bracketed ? ']' : ':');
  if (end == std::string::npos) return header;
  const std::string port = header.substr(bracketed ? end + 1 : end);
  if (!port.empty() && (port[0] != ':' || !parse_integer(port.substr(1)))) return "";
  return bracketed ? header.substr(1, end - 1) : header.substr(0, end);
}

}  // namespace

Guard::Guard(const std::string& host, const std::string& token, const std::vector<std::string>& host_names)
    : token_digest_(token.empty() ? "" : sha256(token)),
      names_({"localhost", lowercase(host)}),
      // Another name means a proxy, and so readers from elsewhere.
      guards_reading_(!is_loopback(lowercase(host)) || !host_names.empty()) {
  constexpr size_t kShortestToken = 16;
  constexpr const char* kAdvice = "as with `export ABLATE_SERVE_TOKEN=$(openssl rand -hex 16)`";
  if (host.empty()) reject("--host is empty; give an address of this machine, such as 127.0.0.1");
  for (const std::string& name : host_names) {
    if (name.empty() || name.find_first_of(":/") != std::string::npos)
      reject("--allow-host takes a name alone, such as lab.example.org, not '{}'", name);
    names_.push_back(lowercase(name));
  }
  if (!token.empty() && (token.size() < kShortestToken ||
                         std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~' || c == '%'; })))
    reject("{} needs {} or more ASCII characters, and no space or %; make one, {}", kTokenKey, kShortestToken, kAdvice);
  if (guards_reading_ && token.empty())
    reject("other machines could read these studies; set {} first, {}, or keep to loopback and use an ssh tunnel",
           kTokenKey, kAdvice);
}

void Guard::admit(const Request& request) const {
  // A page elsewhere can point its own name at us, but cannot make a number or one of our names its own.
  const std::string host = lowercase(request.header("host"));
  const std::string name = name_in(host);
  const bool is_number = is_address_of(AF_INET, name) || is_address_of(AF_INET6, name);
  if (!is_loopback(name) && !(guards_reading_ && is_number) && std::ranges::count(names_, name) == 0)
    throw Refusal(403, "this server does not go by that Host; use localhost, or start it with --allow-host NAME");
  const std::string origin = lowercase(request.header("origin"));
  if (request.headers.contains("origin") && origin != "http://" + host && origin != "https://" + host)
    throw Refusal(403, "requests from the pages of another origin are refused");

  const bool changes = request.method == "POST";
  if (!changes && !(guards_reading_ && request.path.starts_with("/api/"))) return;
  if (!allows_changes()) throw Refusal(403, strf("this server only reads; start it with {} set", kTokenKey));
  constexpr std::string_view kScheme = "bearer ";
  const std::string given = request.header("authorization");
  // Comparing digests lets the time taken say nothing of the token.
  if (!lowercase(given).starts_with(kScheme) || sha256(trim(given.substr(kScheme.size()))) != token_digest_)
    throw Refusal(
        401, strf("the token is missing or wrong; send the server's {} as `Authorization: Bearer TOKEN`", kTokenKey));
}

}  // namespace ablate::server
