#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ablate/io/settings.h"

namespace ablate::cloud {

// Marks a folder that `sync --pull` made, so that it is not sent back.
inline constexpr const char* kPulledMark = ".ablate-pulled";

// A path below the source folder, tidied. Throws InputError for one that leaves it.
std::string inner_name(const std::string& path);

// The user's files that may go to a worker.
class Sources {
 public:
  // Differs whenever a file has changed.
  using Stamps = std::map<std::string, std::pair<uintmax_t, fs::file_time_type>>;

  // `names` are files or folders in `folder`; none means all of it. Throws InputError for a missing one, or a secret.
  Sources(fs::path folder, const std::vector<std::string>& names, const Settings& settings);

  const fs::path& folder() const { return folder_; }
  bool is_secret(const fs::path& path) const;
  // Also leaves out, without a word, the files and folders for which this holds.
  void skip(std::function<bool(const fs::path&)> is_skipped) { is_skipped_ = std::move(is_skipped); }
  // Each file as it is now. Says once what it leaves out.
  Stamps scan();

 private:
  void add(const std::string& name, bool is_named, Stamps& found);

  fs::path folder_;
  std::vector<std::string> names_;
  std::vector<fs::path> secret_files_;
  std::function<bool(const fs::path&)> is_skipped_;
  std::set<std::string> left_out_;
  Stamps known_;  // of the last scan, so that a watch reads only what has changed
};

}  // namespace ablate::cloud
