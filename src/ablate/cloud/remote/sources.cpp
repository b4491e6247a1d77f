#include "ablate/cloud/remote/sources.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "ablate/base/error.h"
#include "ablate/base/log.h"
#include "ablate/io/inner_path.h"

namespace ablate::cloud {
namespace {

// .git is among them for the tokens in its remotes' addresses.
bool has_secret_name(const fs::path& path) {
  constexpr std::array kPatterns = {
      ".env",           ".env[.~_-]*", "*.env",       ".envrc",   "*.pem",        "*.key",       "*.p12",
      "*.pfx",          "id_rsa",      "id_dsa",      "id_ecdsa", "id_ed25519",   ".ssh",        ".gnupg",
      ".aws",           ".azure",      ".kube",       ".docker",  ".config",      ".git",        ".git-credentials",
      ".netrc",         ".pypirc",     ".npmrc",      ".boto",    ".huggingface", "kaggle.json", "credentials.json",
      "credentials.db", "*.swp",       "*_history",   "secrets",  "secrets.*",    "token",       "token.txt",
      "token.json",     "*_token",     "*_token.txt", "*api_key", "*api_key.txt"};
  return std::ranges::any_of(path, [&](const fs::path& part) {
    return std::ranges::any_of(
        kPatterns, [&](const char* pattern) { return ::fnmatch(pattern, part.c_str(), FNM_CASEFOLD) == 0; });
  });
}

// A key file may have any name, and Google's are named after the project.
bool holds_secret(const fs::path& file) {
  std::string start(65536, '\0');
  start.resize(std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  const auto has = [&](const char* text) { return start.find(text) != std::string::npos; };
  return (has("-----BEGIN ") && has("PRIVATE KEY-----")) ||
         (trim(start).starts_with('{') && has("\"client_secret\"") && has("\"client_id\""));
}

bool is_rebuilt_there(const fs::path& folder) {
  constexpr std::array kCaches = {"__pycache__",   ".ipynb_checkpoints", ".mypy_cache",
                                  ".pytest_cache", ".ruff_cache",        "node_modules"};
  std::error_code error;
  return std::ranges::count(kCaches, folder.filename()) > 0 || fs::exists(folder / "pyvenv.cfg", error) ||
         fs::exists(folder / "conda-meta", error) || fs::exists(folder / kPulledMark, error);
}

}  // namespace

std::string inner_name(const std::string& path) {
  std::vector<std::string> parts = split(path, '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  std::string name = join(parts, "/");
  if (path.starts_with('/') || !is_inner_path(name)) {
    reject("'{}' is not inside the source folder; give a relative path with no '..', or --all for everything", path);
  }
  return name;
}

Sources::Sources(fs::path folder, const std::vector<std::string>& names, const Settings& settings)
    : folder_(std::move(folder)) {
  if (!fs::is_directory(folder_)) reject("--dir: there is no folder {}", folder_.string());
  for (const char* key : {"SERVICE_ACCOUNT_JSON", "GOOGLE_APPLICATION_CREDENTIALS", "ABLATE_DOTENV", "HF_TOKEN_PATH"}) {
    if (const auto setting = settings.find(key)) secret_files_.push_back(settings.path_in(*setting));
  }
  for (const std::string& given : names) {
    const std::string& name = names_.emplace_back(inner_name(given));
    const fs::path path = folder_ / name;
    if (!fs::exists(path)) reject("there is no {}; check the name, and --dir", path.lexically_normal().string());
    if (has_secret_name(name) || is_secret(path)) {
      reject(
          "{} looks like a secret, and secrets are never sent; a worker has its own Google credentials, and --env "
          "passes other values to a command",
          name);
    }
  }
}

bool Sources::is_secret(const fs::path& path) const {
  std::error_code error;
  const auto is_same = [&](const fs::path& secret) { return fs::equivalent(path, secret, error); };
  return has_secret_name(path.filename()) ||
         (fs::is_symlink(path, error) && has_secret_name(fs::relative(path, folder_, error))) ||
         std::ranges::any_of(secret_files_, is_same) || (fs::is_regular_file(path, error) && holds_secret(path));
}

void Sources::add(const std::string& name, bool is_named, Stamps& found) {
  const fs::path path = folder_ / name;
  const auto leave_out = [&](const char* reason) {
    if (left_out_.insert(name).second && path.filename() != ".git") log_info("leaving out {}, {}", name, reason);
  };
  if (!is_named && is_skipped_ && is_skipped_(path)) return;
  // Files come and go while an editor saves.
  std::error_code error;
  if (fs::is_regular_file(path, error)) {
    const Stamps::mapped_type stamp{fs::file_size(path, error), fs::last_write_time(path, error)};
    const auto earlier = known_.find(name);
    if ((earlier == known_.end() || earlier->second != stamp) && is_secret(path)) {
      leave_out("which looks like a secret");
    } else if (!error) {
      found[name] = stamp;
    }
  } else if (!fs::is_directory(path, error) || (!is_named && is_rebuilt_there(path))) {
    return;
  } else if (!is_named && is_secret(path)) {
    leave_out("which may hold secrets");
  } else if (!is_named && fs::is_symlink(path, error)) {
    leave_out("a link to a folder; name it to send it");
  } else {
    for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      add(fs::path(name) / entry->path().filename(), false, found);
    }
    if (error == std::errc::permission_denied) leave_out("which cannot be read");
  }
}

Sources::Stamps Sources::scan() {
  Stamps found;
  if (names_.empty()) add("", true, found);
  for (const std::string& name : names_) add(name, true, found);
  return known_ = std::move(found);
}

}  // namespace ablate::cloud
