#pragma once

#include <functional>

#include "ablate/study/config/study_outline.h"

namespace ablate {

inline constexpr std::string_view kSettingSections =
    "task, data, model, train, command, params, files, tune, evaluate, knockouts, references";

// Whether a setting may have its own value of this key.
bool is_setting_key(std::string_view key);

// A level of each axis of `across`, with the study as it is there.
struct SettingOutline {
  std::string name;
  std::vector<std::string> levels;
  StudyOutline outline;
  std::vector<std::string> warnings;
};

// The last axis varies fastest. None without `across`. Throws InputError.
std::vector<SettingOutline> cross_settings(const StudyOutline& study);

// Does `work`, and adds the setting's name to what it says of wrong input.
void within_setting(const std::string& name, const std::function<void()>& work);

}  // namespace ablate
