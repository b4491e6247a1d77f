#pragma once

#include "ablate/base/json.h"

namespace ablate::server {

// This machine. It loads no plugin, which would take the devices from a study.
Json device_state();

// The project's TPUs and the bucket. Google is asked, and credentials are looked for, only if the settings name them.
Json cloud_state();

}  // namespace ablate::server
