#pragma once

#include "ablate/io/hub/hub.h"
#include "ablate/models/architecture.h"
#include "ablate/nn/blocks/python_block.h"

// What PyTorch blocks mean for a whole model. Nothing here runs Python.
namespace ablate {

bool has_python_blocks(const ModelConfig& config);
// FILE.py:Class of each.
std::vector<std::string> python_block_names(const ModelConfig& config);
// For a hash, which has their graphs in place of their names.
ModelConfig without_python_blocks(ModelConfig config);

// For a pass that only lists parameters or hooks: one token, unless a block may need more.
BatchShape shape_for_listing(const Architecture& model);

// In the order of the forward pass.
std::vector<BlockUse> block_uses(const Architecture& model);

// Call it when the model's parts or graphs have changed. Throws InputError for an insert that has no place.
void settle_python_blocks(Architecture& model, const KeyLocations& locations);

// Changes with what they compute and where, and not with their files. Empty when there are none.
std::string digest_of_python_blocks(const Architecture& model);

// Of an attention block that is left without its layer's rotary or ALiBi positions.
std::vector<std::string> warnings_of_python_blocks(const Architecture& model);

// The name of a graph's file, which follows from its bytes.
std::string graph_file_name(const TracedGraph& graph);
// Adds to a model's config.json what its blocks need, and gives the graph files, by name, that belong beside it.
std::map<std::string, std::string> store_python_blocks(const Architecture& model, Json& config);
// The inverse. `source` names config.json in errors.
void load_python_blocks(Architecture& model, const Json& config, const ModelFiles& files, const std::string& source);

}  // namespace ablate
