#include "ablate/io/bucket/access.h"

#include "ablate/base/error.h"
#include "ablate/io/http.h"
#include "ablate/io/settings.h"

namespace ablate {
namespace {

constexpr const char* kLogIn = "run `gcloud auth application-default login`";

// Other clients take the host with or without a scheme, and gcloud takes it with the API's path.
std::string endpoint_in(const Setting& setting, const char* usual_scheme) {
  const bool has_scheme = setting.value.find("://") != std::string::npos;
  const std::optional<std::string> origin = origin_of((has_scheme ? "" : usual_scheme) + setting.value);
  if (!origin) reject("{} is not an address; write it like http://localhost:9023", setting.origin);
  return *origin;
}

// The value is not shown, since it may be the key itself.
std::string key_in(const Setting& setting, const Settings& settings) {
  if (trim(setting.value).starts_with('{')) return setting.value;
  const fs::path file = settings.path_in(setting);
  std::error_code absent;
  if (!fs::is_regular_file(file, absent)) {
    reject("{} names no file; give the path of a service account's JSON key, or remove it and {}", setting.origin,
           kLogIn);
  }
  return read_file(file);
}

}  // namespace

// Never from the file, which may have come with someone else's project: this address receives the user's token.
std::string endpoint_override(const char* variable) {
  const std::optional<std::string> value = environment(variable);
  return value ? endpoint_in({*value, variable}, "https://") : "";
}

int64_t seconds_in(const char* variable, int64_t usual) {
  constexpr int64_t kLongest = 86'400;
  const std::optional<std::string> text = environment(variable);
  const int64_t seconds = text ? parse_integer(*text).value_or(0) : usual;
  if (seconds < 1 || seconds > kLongest) reject("{} must be a number of seconds from 1 to {}", variable, kLongest);
  return seconds;
}

GoogleAccess GoogleAccess::from_settings() {
  constexpr int64_t kUsualPatience = 300;
  constexpr const char* kDefaultFile = "GOOGLE_APPLICATION_CREDENTIALS";
  const Settings settings = Settings::load();
  GoogleAccess access{.patience = seconds_in("ABLATE_STORAGE_PATIENCE", kUsualPatience)};
  for (const char* key : {"CLOUD_STORAGE_EMULATOR_ENDPOINT", "STORAGE_EMULATOR_HOST"}) {
    if (const auto emulator = settings.find(key)) {
      access.endpoint = endpoint_in(*emulator, "http://");
      return access;
    }
  }
  access.endpoint = endpoint_override("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE");

  std::optional<Setting> key = settings.find("SERVICE_ACCOUNT_JSON");
  // Google's library reads this variable itself, but only from the environment.
  if (!key && !environment(kDefaultFile)) key = settings.find(kDefaultFile);
  const fs::path login =
      fs::path(environment("HOME").value_or("/")) / ".config/gcloud/application_default_credentials.json";
  std::error_code absent;
  if (key) {
    access.kind = Kind::kServiceAccount;
    access.key = key_in(*key, settings);
    access.origin = key->origin;
  } else if (environment(kDefaultFile) || fs::exists(login, absent)) {
    access.kind = Kind::kApplicationDefault;
    access.origin = environment(kDefaultFile) ? kDefaultFile : login.string();
  } else {
    access.kind = Kind::kMachine;
    access.origin = "this machine's service account";
  }
  return access;
}

std::string GoogleAccess::advice() const {
  if (kind == Kind::kNone) {
    return strf("there are no Google credentials here; {}, or set SERVICE_ACCOUNT_JSON in .env to a key file", kLogIn);
  }
  const std::string renewal = kind == Kind::kServiceAccount ? "that this is a service account's JSON key, in force"
                              : kind == Kind::kApplicationDefault ? strf("that they are in force, or {}", kLogIn)
                                                                  : "the machine's access scopes";
  return strf("the credentials are from {}; check {}. The account needs the role Storage Object User on the bucket",
              origin, renewal);
}

}  // namespace ablate
