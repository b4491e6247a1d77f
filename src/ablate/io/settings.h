#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/base/files.h"
#include "ablate/io/env_file.h"

namespace ablate {

struct Setting {
  enum class Source : uint8_t { kFile, kEnvironment, kFlag };  // the later beats the earlier

  std::string value;
  std::string origin;  // opens a message: ".env:3: BUCKET_NAME", "BUCKET_NAME" or "--bucket-name"
  Source source = Source::kFlag;
};

// The keys of the environment and of `.env`, which lies in the current folder unless ABLATE_DOTENV names a file.
class Settings {
 public:
  static Settings load();

  // An empty value counts as unset. Throws InputError when the file's value is faulty.
  std::optional<Setting> find(const std::string& key) const;
  // The same, unless `flag` was given a value.
  std::optional<Setting> find(const std::string& key, const std::string& flag, const std::string& flag_value) const;
  // Of the file and the environment, sorted.
  std::vector<std::string> keys() const;
  // A value as a path: "~/" is the home folder, and the file's relative paths start from the file.
  fs::path path_in(const Setting& setting) const;
  // Whether or not it exists.
  const fs::path& file() const { return file_; }

 private:
  fs::path file_;
  std::map<std::string, EnvEntry> entries_;
};

}  // namespace ablate
