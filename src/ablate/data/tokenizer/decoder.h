#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ablate/data/tokenizer/files/spec.h"

namespace ablate {

// Rewrites tokens so that, end to end, they read as text.
using TokenDecoder = std::function<void(std::vector<std::string>& tokens)>;

TokenDecoder read_token_decoder(const Spec& spec);

}  // namespace ablate
