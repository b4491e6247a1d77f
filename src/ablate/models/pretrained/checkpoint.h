#pragma once

#include "ablate/io/hub/hub.h"
#include "ablate/models/stored_model.h"

namespace ablate {

// Fills in `model` from a checkpoint that Transformers wrote. `config` is its config.json, which `source` names.
// The tokenizer must be there already.
void read_checkpoint(const ModelFiles& files, const Json& config, const std::string& source, const TaskFormats& tasks,
                     StoredModel& model);

}  // namespace ablate
