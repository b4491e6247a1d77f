#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ablate/data/tokenizer/files/spec.h"

namespace ablate {

// Rewrites tokens so that, end to end, they read as text.
using TokenDecoder = std::function<void(std::vector<std::string>& tokens)>;

// What becomes of a run of tokens such as <0xE2> that is not UTF-8. The `tokenizers` library replaces every byte.
enum class BrokenBytes : uint8_t { kKeepCharacters, kReplaceAll };

TokenDecoder read_token_decoder(const Spec& spec, BrokenBytes broken);

// Transformers' clean_up_tokenization_spaces.
std::string without_spaces_at_punctuation(std::string text);

}  // namespace ablate
