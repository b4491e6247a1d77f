#pragma once

#include "ablate/base/json.h"
#include "ablate/data/tokenizer/tokenizer.h"
#include "ablate/io/hub/hub.h"

namespace ablate {

// The one that ends a text, if there is one.
std::vector<int32_t> end_tokens_of(const Tokenizer& tokenizer);

// Where Transformers stops generating: eos_token_id in generation_config.json, or without that file, in `config`. Warns
// of the keys there with which its greedy text would differ from ours. Throws InputError.
std::vector<int32_t> read_end_tokens(const ModelFiles& files, const Json& config, const Tokenizer& tokenizer);

}  // namespace ablate
