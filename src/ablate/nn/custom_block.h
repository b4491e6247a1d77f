#pragma once

#include "ablate/nn/scope.h"

// Mixers and FFNs that a program brings along: as blocks, which a study names in model.blocks, or as kinds.
namespace ablate {

// A number that a program's kind takes from the study.
struct CustomKey {
  std::string key;
  double value;
  std::string doc;
};

void describe_custom_keys(std::vector<CustomKey>& keys, Fields& fields);

struct CustomBlock {
  std::string name;
  // From float32 [rows, width] to the same shape. `mask` is attention's, and empty in an FFN's place.
  std::function<Tensor(const Scope& at, const Tensor& x, const Tensor& mask, const std::vector<CustomKey>& keys)> build;
  std::vector<CustomKey> keys;
};

// These throw InputError when the name is empty or taken.
void add_custom_block(const CustomBlock& block);
void add_custom_mixer(const CustomBlock& block);
void add_custom_ffn(const CustomBlock& block);

// Throws InputError, naming the key's line, for a block that this program lacks.
void check_custom_blocks(const BlocksConfig& blocks, const KeyLocations& locations);

const Mixer& block_as_mixer(const std::string& name);
const Ffn& block_as_ffn(const std::string& name);

// Null for a built-in kind.
const CustomBlock* custom_block_of(const Mixer& mixer);
const CustomBlock* custom_block_of(const Ffn& ffn);

}  // namespace ablate
