#pragma once

#include <functional>
#include <string>

#include "ablate/runtime/backend.h"

namespace ablate {

// Names the hardware, then checks a product on each device and an all-reduce over them, a line at a time.
// Throws what is wrong.
void check_devices(const BackendOptions& options, const std::function<void(const std::string&)>& say);

}  // namespace ablate
