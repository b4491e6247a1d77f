#include "ablate/study/leaks/remembered.h"

#include "ablate/base/files.h"
#include "ablate/base/log.h"
#include "ablate/runtime/child_backend.h"

namespace ablate {
namespace {

// Its number changes with the way in which checks are made.
fs::path path_of_finding(const std::string& key) { return cache_directory() / "leaks-2" / key; }

// A whole one ends its line.
std::optional<std::string> kept_finding(const std::string& key) {
  std::error_code unreadable;
  if (!fs::is_regular_file(path_of_finding(key), unreadable)) return std::nullopt;
  const std::string text = read_file(path_of_finding(key));
  return text.ends_with('\n') ? std::optional(text.substr(0, text.size() - 1)) : std::nullopt;
}

}  // namespace

std::map<std::string, std::string> remembered_findings(const std::string& what,
                                                       const std::map<std::string, Finding>& checks) {
  std::map<std::string, std::string> findings;
  std::vector<std::string> missing;
  for (const auto& [key, check] : checks) {
    if (const std::optional<std::string> kept = kept_finding(key)) {
      findings[key] = *kept;
    } else {
      missing.push_back(key);
    }
  }
  if (missing.empty()) return findings;
  const double start = monotonic_seconds();
  const std::string lines = with_child_backend(what, [&](Backend& backend) {
    std::string text;
    for (const std::string& key : missing) text += checks.at(key)(backend) + "\n";
    return text;
  });
  log_debug("{} took {:.2f} s", what, monotonic_seconds() - start);
  const std::vector<std::string> made = split(lines, '\n');
  for (size_t i = 0; i < missing.size(); ++i) {
    findings[missing[i]] = made.at(i);
    try {
      write_file(path_of_finding(missing[i]), made[i] + "\n");
    } catch (const WriteError& error) {
      log_debug("{} is not remembered: {}", what, error.what());
    }
  }
  return findings;
}

}  // namespace ablate
