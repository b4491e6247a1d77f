#include "ablate/io/settings.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <set>

#include "ablate/base/error.h"

namespace ablate {
namespace {

std::string uppercase(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

}  // namespace

Settings Settings::load() {
  const std::optional<std::string> named = environment("ABLATE_DOTENV");
  Settings settings;
  settings.file_ = named.value_or(".env");
  std::error_code absent;
  // A folder of that name is a Python environment.
  const bool is_there = fs::exists(settings.file_, absent) && !fs::is_directory(settings.file_, absent);
  if (!is_there && !named) return settings;
  std::ifstream stream(settings.file_, std::ios::binary);
  if (!is_there || !stream)
    reject("{}: cannot read the settings; check the path and its permissions", settings.file_.string());
  std::string bytes(kLargestEnvFile + 1, '\0');
  bytes.resize(stream.read(bytes.data(), std::ssize(bytes)).gcount());
  // Capitals sort first, so a key in another letter case counts only in their absence.
  for (auto& [key, entry] : parse_env_file(bytes, settings.file_)) {
    settings.entries_.try_emplace(uppercase(key), std::move(entry));
  }
  return settings;
}

std::optional<Setting> Settings::find(const std::string& key) const {
  if (const auto value = environment(key.c_str())) return Setting{*value, key, Setting::Source::kEnvironment};
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  const EnvEntry& entry = found->second;
  const std::string origin = strf("{}:{}: {}", file_.string(), entry.line, key);
  if (!entry.fault.empty()) reject("{} {}", origin, entry.fault);
  if (entry.value.empty()) return std::nullopt;
  return Setting{entry.value, origin, Setting::Source::kFile};
}

std::optional<Setting> Settings::find(const std::string& key, const std::string& flag,
                                      const std::string& flag_value) const {
  return flag_value.empty() ? find(key) : Setting{flag_value, flag, Setting::Source::kFlag};
}

std::vector<std::string> Settings::keys() const {
  std::set<std::string> keys;
  for (const auto& [key, entry] : entries_) keys.insert(key);
  for (char** variable = environ; *variable != nullptr; ++variable) keys.insert(split(*variable, '=').front());
  return {keys.begin(), keys.end()};
}

fs::path Settings::path_in(const Setting& setting) const {
  const std::optional<std::string> home = environment("HOME");
  if (home && setting.value.starts_with("~/")) return fs::path(*home) / setting.value.substr(2);
  return setting.source == Setting::Source::kFile ? file_.parent_path() / setting.value : fs::path(setting.value);
}

}  // namespace ablate
