#include "ablate/study/design/settings.h"

#include "ablate/base/text.h"
#include "ablate/study/variants/variant_name.h"

namespace ablate {

std::string setting_folder(const std::string& setting) { return key_under(kSettingsArea, folder_name(setting)); }

std::shared_ptr<Store> open_setting(const Store& whole, const std::string& setting) {
  return whole.open_folder(setting_folder(setting));
}

std::string setting_folder_of(const std::string& key) {
  const std::vector<std::string> parts = split(key, '/');
  return parts.size() > 2 && parts[0] == kSettingsArea ? strf("{}/{}/", parts[0], parts[1]) : "";
}

}  // namespace ablate
