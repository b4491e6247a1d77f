#pragma once

#include "ablate/base/fields.h"
#include "ablate/base/files.h"
#include "ablate/data/config.h"

namespace ablate {

// If `model` is a run's folder, or the model in one, treats texts as that run did, unless `given` has the key.
void take_run_settings(const fs::path& model, const KeyLocations& given, DataConfig& data);

}  // namespace ablate
