#pragma once

#include "ablate/study/config/study_file.h"
#include "ablate/study/config/yaml.h"

namespace ablate {

// A node as the value of `key`. Throws InputError.
Json value_of(const YamlNode& node, const std::string& key);
KeySetting setting_of(const std::string& key, const YamlNode& node);

// A value as a part of a name: [1,2].
std::string label_of(const YamlNode& node);

}  // namespace ablate
