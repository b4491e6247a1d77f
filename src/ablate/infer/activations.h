#pragma once

#include "ablate/infer/model_input.h"

// The values at a model's hooks, as NumPy's files. See docs/python.md.
namespace ablate {

// In the order of the forward pass. A head that was never trained has none.
std::vector<std::string> hook_names_of(const Architecture& model, bool has_head);

// Writes HOOK.npy for each hook that one of `patterns` matches, and then activations.json. The first axis is the
// file's rows. An axis of tokens is as long as the longest example, with zeros after a shorter one.
void write_activations(ModelRequest request, const std::vector<std::string>& patterns, const BackendOptions& devices,
                       const fs::path& folder);

}  // namespace ablate
