#pragma once

#include "ablate/models/architecture.h"
#include "ablate/nn/parameter.h"

// How fresh weights start: model.init_std, model.zero_init and μP.
namespace ablate {

// Whether it is a matrix that this entry of model.zero_init stands for.
bool is_last_projection(ZeroInit part, const Parameter& parameter);
// Whether μP shrinks its start and its learning rate: a matrix that reads a state, and does not give the logits.
bool is_hidden_matrix(const Parameter& parameter);

// What μP makes of an auto model.attention_scale. Empty without μP.
std::optional<double> mup_attention_scale(const MupConfig& mup, int64_t head_size);

HostArray fresh_value(const ModelConfig& config, const Parameter& parameter, int64_t seed);

// Throws InputError for a model that those keys do not suit.
void check_initialization(const Architecture& model, const KeyLocations& locations);

}  // namespace ablate
