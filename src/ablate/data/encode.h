#pragma once

#include <string>
#include <vector>

#include "ablate/data/examples.h"
#include "ablate/data/split.h"
#include "ablate/data/tokenizer/tokenizer.h"

namespace ablate {

// All of these use the cache.

Tokenizer fit_tokenizer(TokenizerKind kind, const Examples& train, int64_t vocabulary, Task task);

// One example a row. `name` opens the warnings.
Split encode_rows(const Examples& examples, Task task, const Tokenizer& tokenizer, int64_t max_length,
                  const std::string& name, std::vector<std::string>& warnings);

// A single example without special tokens or labels.
Split encode_long_text(const std::string& text, const Tokenizer& tokenizer);

}  // namespace ablate
