#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/runtime/hardware.h"

// The devices that the runs of a command take, one each. The script brings its own framework, so no plugin is asked.
namespace ablate {

struct ScriptDevice {
  std::string name;  // GPU 1
  std::map<std::string, std::optional<std::string>> variables;
};

// `device`, which is auto, cpu, gpu or tpu; but if it is auto and this study has `command`, the best hardware. Throws
// InputError for a wrong study file.
std::string device_for_study(const fs::path& study, const std::vector<std::string>& sets, const std::string& device);

// All the platform's devices, or the first `asked`. A CPU is one device, or `asked` that share its cores. Throws.
std::vector<ScriptDevice> script_devices(Platform platform, int64_t asked);

}  // namespace ablate
