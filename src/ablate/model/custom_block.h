#pragma once

#include "ablate/model/scope.h"

// Blocks that a program brings along, and that a study names in model.blocks.
namespace ablate {

// From float32 [tokens, width] to the same shape. Only a block in attention's place is given the mask.
using CustomBlock = std::function<Tensor(const Scope& at, const Tensor& x, const Tensor& attention_mask)>;

// Throws InputError when the name is empty or taken.
void add_custom_block(const std::string& name, CustomBlock block);

// Throws InputError, naming the key's line, for a block that this program lacks.
void check_custom_blocks(const ModelConfig& config, const Origins& origins);

Tensor run_custom_block(const std::string& name, const Scope& at, const Tensor& x, const Tensor& attention_mask = {});

// Changes with what the model's custom blocks compute, which no key of its config tells. Empty when it has none.
std::string digest_of_custom_blocks(const Architecture& model);

}  // namespace ablate
