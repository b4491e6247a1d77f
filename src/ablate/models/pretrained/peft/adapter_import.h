#pragma once

#include "ablate/models/pretrained/peft/adapter_config.h"
#include "ablate/models/stored_model.h"

namespace ablate {

// Gives `model`, which was read from the base's checkpoint, the adapter in `files`. `config` is the base's config.json,
// which `source` names, and becomes the adapted model's. Throws InputError.
void apply_adapter(const ModelFiles& files, const AdapterConfig& adapter, Json& config, const std::string& source,
                   const TaskFormats& tasks, StoredModel& model);

}  // namespace ablate
