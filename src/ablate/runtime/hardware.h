#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ablate/base/files.h"

// What the machine has, found without loading a plugin. `root` stands for "/".
namespace ablate {

enum class Platform : uint8_t { kCpu, kGpu, kTpu };

std::string platform_name(Platform platform);  // cpu, gpu, tpu

bool has_hardware(Platform platform, const fs::path& root = "/");

int64_t tpu_chip_count();

// Why the platform cannot be used now, with what to do; nothing when no reason is in sight.
std::optional<std::string> hardware_problem(Platform platform, const fs::path& root = "/");

std::string processor_name();
// Machine code for one processor may not run on another with other features.
std::string processor_features();

}  // namespace ablate
