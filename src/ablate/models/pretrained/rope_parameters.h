#pragma once

#include "ablate/models/architecture.h"
#include "ablate/models/pretrained/config_reader.h"
#include "ablate/models/pretrained/family.h"

// Rotary positions in Transformers' config.json: rope_parameters, or before version 5 a base and rope_scaling.
namespace ablate {

// The layers' mixers must have been read, since they tell the layer types apart.
void read_rope_parameters(const Family& family, const ConfigReader& in);

// In the old spelling, which every version reads.
void write_rope_parameters(const Family& family, const Architecture& model, Json& file);

}  // namespace ablate
