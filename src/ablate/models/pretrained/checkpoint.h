#pragma once

#include "ablate/io/hub/hub.h"
#include "ablate/models/stored_model.h"

namespace ablate {

// Fills in `model` from a checkpoint that Transformers wrote. `config` is its config.json, which `source` names.
// The tokenizer must be there already.
void read_checkpoint(const ModelFiles& files, const Json& config, const std::string& source, const TaskFormats& tasks,
                     StoredModel& model);

// The name that save_pretrained would give a tensor.
std::string usual_name(const Family& family, const std::string& stored);
// By the config's `architectures`.
std::optional<HeadKind> declared_head(const Family& family, const Json& config);
// The `config_for` of a checkpoint that holds `stored`.
std::function<ModelConfig(const TaskFormat&)> checkpoint_configs(const Family& family, const Json& config,
                                                                 const std::string& source, const Architecture& stored);

}  // namespace ablate
