#pragma once

#include <functional>
#include <string>

#include "ablate/data/tokenizer/files/spec.h"

namespace ablate {

// Rewrites valid UTF-8 in place.
using Normalizer = std::function<void(std::string& text)>;

// Empty for null.
Normalizer read_normalizer(const Spec& spec);

// SentencePiece's table of replacements, from its base64 text.
Normalizer read_precompiled_normalizer(const Spec& table);

}  // namespace ablate
