#pragma once

#include <string>
#include <vector>

#include "ablate/base/json.h"

// The free `params` of a study with `command`, as one JSON object. A key is whole, as in params.optimizer.lr.
namespace ablate {

inline bool is_param_key(std::string_view key) { return key == "params" || key.starts_with("params."); }

// Null if there is none.
const Json* find_param(const Json& params, const std::string& key);
// Replaces the value, and any on the way to it that holds no keys.
void set_param(Json& params, const std::string& key, const Json& value);
// Those of the values that hold no others.
std::vector<std::string> param_keys(const Json& params);
// The same text for the same values, in whatever order their keys were written.
std::string canonical_params(const Json& params);

}  // namespace ablate
