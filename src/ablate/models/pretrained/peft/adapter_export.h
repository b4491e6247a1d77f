#pragma once

#include "ablate/models/pretrained/peft/adapter_config.h"
#include "ablate/models/stored_model.h"

namespace ablate {

struct PeftAdapter {
  AdapterConfig config;
  HostArrays tensors;
};

// The adapter with which peft makes `model` of `base`. Throws InputError unless it would compute the very same.
PeftAdapter as_peft_adapter(const StoredModel& model, const StoredModel& base);

}  // namespace ablate
