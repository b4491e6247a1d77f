#pragma once

#include <string>
#include <vector>

#include "ablate/base/json.h"

// Which files of a data set on the hub make up each split, by the rules of the `datasets` library.
namespace ablate {

struct HubSplit {
  std::string name;
  std::vector<std::string> paths;
  std::vector<std::string> left_out;  // data files of a rarer format than the others
};

struct HubConfig {
  std::string name;
  bool is_default = false;
  std::string folder;  // holds its files; empty, or with a final '/'
  // Splits with their patterns. Without any, the names of files and folders tell the splits.
  std::vector<HubSplit> declared;
};

// `card` is the "configs" of the data set's README, or null. Throws Json::exception when it is malformed.
std::vector<HubConfig> declared_configs(const Json& card);
// Of the copy that the hub makes in Parquet, as CONFIG/SPLIT/FILE.
std::vector<HubConfig> converted_configs(const std::vector<std::string>& paths);

// `paths` are all of the repository's, sorted. Splits without files are left out.
std::vector<HubSplit> splits_of(const HubConfig& config, const std::vector<std::string>& paths);
// train, validation or test, for a word that means it, such as dev; or else "".
std::string split_meant_by(const std::string& word);

// Those of `paths` that the pattern matches.
std::vector<std::string> matching(const std::string& pattern, const std::vector<std::string>& paths);

}  // namespace ablate
