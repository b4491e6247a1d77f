#pragma once

#include <string>
#include <vector>

#include "ablate/runtime/hardware.h"

namespace ablate {

// A serialized CompileOptionsProto. A program for one device is portable: it runs on any of them.
std::string compile_options(Platform platform, const std::vector<int64_t>& device_ids, bool deterministic = false);

}  // namespace ablate
