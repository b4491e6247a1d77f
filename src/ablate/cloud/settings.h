#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/io/settings.h"

namespace ablate::cloud {

enum class Key : uint8_t {
  kProject,
  kRegion,
  kZone,
  kZones,
  kTpuName,
  kTpuType,
  kRuntimeVersion,
  kBucketRegion,
  kBucketName,
  kDataFolder,
  kTensorBoardFolder,
  kServiceAccountKey,
  kServiceAccountEmail,
  kNetwork,
  kSubnetwork,
  kIps,
  kLogin,
};

struct KeyInfo {
  Key key;
  const char* name;  // PROJECT_ID
  const char* flag;  // --project
  const char* help;
  const char* pattern;  // a regular expression for the whole value, or null
  const char* example;
};

// In the order of Key.
const std::vector<KeyInfo>& key_table();
const KeyInfo& info_of(Key key);
// Throws InputError, which starts with `origin`, unless the key may have this value.
void check_value(Key key, const std::string& value, const std::string& origin);

// What the command line gave. An empty value is unset.
using KeyFlags = std::map<Key, std::string>;

// Flags beat the environment, which beats `.env`. Each value is checked when it is read, and is then safe in a URL.
class CloudSettings {
 public:
  explicit CloudSettings(KeyFlags flags = {}) : flags_(std::move(flags)) {}

  std::optional<std::string> find(Key key) const;
  // Throws InputError, which says how to set it.
  std::string require(Key key) const;
  bool is_flag(Key key) const { return flags_.contains(key) && !flags_.at(key).empty(); }
  void set_flag(Key key, std::string value) { flags_[key] = std::move(value); }
  // TPU_REGION, or else the region of TPU_ZONE.
  std::optional<std::string> region() const;
  // The zones and regions of TPU_ZONES. None means anywhere.
  std::vector<std::string> allowed_places() const;
  bool allows(const std::string& zone) const;
  // region() if TPUs may be there, or else the first region in which they may.
  std::optional<std::string> likeliest_region() const;
  // BUCKET_NAME, or else PROJECT_ID-ablate.
  std::string bucket() const;
  // BUCKET_REGION, or else likeliest_region(). Throws InputError.
  std::string bucket_region() const;

  const Settings& others() const { return settings_; }

 private:
  KeyFlags flags_;
  Settings settings_ = Settings::load();
};

// Throws InputError unless `name` can name a TPU or a disk. `origin` opens the message.
void check_name(const std::string& name, const std::string& origin);

// A region is its own.
std::string region_of(const std::string& zone);

}  // namespace ablate::cloud
