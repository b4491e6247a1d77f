#include "ablate/cloud/settings.h"

#include <regex.h>

#include <algorithm>

#include "ablate/base/error.h"
#include "ablate/io/bucket/address.h"
#include "ablate/report/format.h"
#include "ablate/runtime/compile/tpu_compiler.h"

namespace ablate::cloud {
namespace {

constexpr const char* kNamePattern = "[a-z]([-a-z0-9]{0,61}[a-z0-9])?";

bool matches(const std::string& value, const char* pattern) {
  regex_t compiled;
  if (::regcomp(&compiled, strf("^({})$", pattern).c_str(), REG_EXTENDED | REG_NOSUB) != 0) fail("a bad pattern");
  const bool found = ::regexec(&compiled, value.c_str(), 0, nullptr, 0) == 0;
  ::regfree(&compiled);
  return found;
}

// As `ablate data` does, this takes gs://BUCKET/FOLDER too.
std::string bucket_in(const std::string& value) {
  return split(value.substr(BucketAddress::is_one(value) ? std::string_view("gs://").size() : 0) + "/", '/').front();
}

}  // namespace

const std::vector<KeyInfo>& key_table() {
  static const std::vector<KeyInfo> kKeys = {
      {Key::kProject, "PROJECT_ID", "--project", "the Google Cloud project's id", "([a-z0-9.-]+:)?[a-z0-9][-a-z0-9]*",
       "my-project-123"},
      {Key::kRegion, "TPU_REGION", "--region", "the region to prefer; by default the zone's", "[a-z]+-[a-z]+[0-9]+",
       "us-central2"},
      {Key::kZone, "TPU_ZONE", "--zone", "the TPU's zone; `ablate cloud zones` lists them",
       "[a-z]+-[a-z]+[0-9]+-[a-z0-9]+", "us-central2-b"},
      {Key::kZones, "TPU_ZONES", "--zones", "the only zones or regions in which to rent; by default any",
       "([a-z]+-[a-z]+[0-9]+(-[a-z0-9]+)?([, ]+|$))+", "us-central2,europe-west4-a"},
      {Key::kTpuName, "TPU_NAME", "--tpu", "the TPU's name", nullptr, "my-tpu"},
      {Key::kTpuType, "TPU_TYPE", "--type", "the TPU's type", nullptr, "v5litepod-8"},
      {Key::kRuntimeVersion, "RUNTIME_VERSION", "--runtime-version", "the VM's software; by default the type's usual",
       "[a-z0-9][-a-z0-9._]*", "tpu-ubuntu2204-base"},
      {Key::kBucketRegion, "BUCKET_REGION", "--bucket-region", "where a new bucket goes; by default the TPU's region",
       "[A-Za-z][-A-Za-z0-9]*", "us-central2"},
      {Key::kBucketName, "BUCKET_NAME", "--bucket-name", "the bucket for data and results", nullptr, "my-bucket"},
      {Key::kDataFolder, "BUCKET_DATRAIN", "--data-folder", "the bucket's folder of data sets", nullptr, "datasets"},
      {Key::kTensorBoardFolder, "BUCKET_TENSORBOARD", "--tensorboard-folder",
       "the bucket's folder for copies of TensorBoard's events", nullptr, "tensorboard"},
      {Key::kServiceAccountKey, "SERVICE_ACCOUNT_JSON", "--key-file",
       "a service account's key file; by default gcloud's application default login", nullptr, "~/keys/key.json"},
      {Key::kServiceAccountEmail, "SERVICE_ACCOUNT_EMAIL", "--service-account",
       "the account that the TPU runs as; by default the project's", "[-A-Za-z0-9._+]+@[-A-Za-z0-9.]+",
       "tpu@my-project-123.iam.gserviceaccount.com"},
      {Key::kNetwork, "TPU_NETWORK", "--network", "the TPU's network, if it is not the one named default",
       "(projects/[-a-z0-9.:]+/global/networks/)?[a-z][-a-z0-9]*", "my-network"},
      {Key::kSubnetwork, "TPU_SUBNETWORK", "--subnetwork", "its subnet; by default the network's first in the region",
       kNamePattern, "my-subnet"},
      {Key::kIps, "TPU_IPS", "--ips",
       "external or internal addresses; by default external ones, where Google gives them", "external|internal",
       "internal"},
      {Key::kLogin, "TPU_LOGIN", "--login",
       "how ssh gets in: metadata or os-login; by default metadata, where it is allowed", "metadata|os-login",
       "os-login"},
  };
  return kKeys;
}

const KeyInfo& info_of(Key key) { return key_table().at(static_cast<size_t>(key)); }

void check_value(Key key, const std::string& value, const std::string& origin) {
  const KeyInfo& info = info_of(key);
  if (key == Key::kTpuName) check_name(value, origin);
  if (key == Key::kTpuType) {
    try {
      TpuType::parse(value);
    } catch (const InputError& error) {
      reject("{}: {}", origin, printable(error.what()));
    }
  }
  // The value is not shown: a secret may have been pasted in the wrong place.
  if ((info.pattern != nullptr && !matches(value, info.pattern)) ||
      (key == Key::kBucketName && !BucketAddress::is_bucket_name(bucket_in(value)))) {
    reject("{} is not valid; write it like {}", origin, info.example);
  }
}

void check_name(const std::string& name, const std::string& origin) {
  if (!matches(name, kNamePattern)) {
    reject("{} is not a valid name; use up to 63 lower-case letters, digits and dashes, starting with a letter",
           origin);
  }
}

std::optional<std::string> CloudSettings::find(Key key) const {
  const KeyInfo& info = info_of(key);
  const std::optional<Setting> setting = settings_.find(info.name, info.flag, is_flag(key) ? flags_.at(key) : "");
  if (!setting) return std::nullopt;
  check_value(key, setting->value, setting->origin);
  if (key == Key::kTpuType) return TpuType::parse(setting->value).name;
  return key == Key::kBucketName ? bucket_in(setting->value) : setting->value;
}

std::string CloudSettings::require(Key key) const {
  if (auto value = find(key)) return *value;
  const KeyInfo& info = info_of(key);
  reject("{0} is not set ({1}); run `ablate cloud init {2} {3}` with your own value, or set {0} in the environment",
         info.name, info.help, info.flag, info.example);
}

std::optional<std::string> CloudSettings::region() const {
  if (auto named = find(Key::kRegion)) return named;
  if (const auto zone = find(Key::kZone)) return region_of(*zone);
  return std::nullopt;
}

std::string CloudSettings::bucket() const {
  if (auto named = find(Key::kBucketName)) return *named;
  // A domain's project is example.org:name.
  return split(require(Key::kProject), ':').back() + "-ablate";
}

std::vector<std::string> CloudSettings::allowed_places() const {
  std::string list = find(Key::kZones).value_or("");
  std::ranges::replace(list, ' ', ',');
  std::vector<std::string> places = split(list, ',');
  std::erase(places, "");
  return places;
}

bool CloudSettings::allows(const std::string& zone) const {
  const std::vector<std::string> places = allowed_places();
  return places.empty() || std::ranges::count(places, zone) + std::ranges::count(places, region_of(zone)) > 0;
}

std::optional<std::string> CloudSettings::likeliest_region() const {
  const std::vector<std::string> places = allowed_places();
  const auto is_near = [&](const std::string& place) { return region_of(place) == region(); };
  return places.empty() || std::ranges::any_of(places, is_near) ? region() : region_of(places.front());
}

std::string CloudSettings::bucket_region() const {
  if (const auto near = likeliest_region(); near && !find(Key::kBucketRegion)) return *near;
  return require(Key::kBucketRegion);
}

std::string region_of(const std::string& zone) { return zone.substr(0, zone.find('-', zone.find('-') + 1)); }

}  // namespace ablate::cloud
