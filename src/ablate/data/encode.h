#pragma once

#include <string>
#include <vector>

#include "ablate/data/examples.h"
#include "ablate/data/split.h"
#include "ablate/data/tokenizer/tokenizer.h"
#include "ablate/data/windows.h"

namespace ablate {

// All of these use the cache. Tokens that take more than `most_in_memory` bytes go to disk.

// Of more than some 20 MB of text, it sees evenly spaced parts.
Tokenizer fit_tokenizer(TokenizerKind kind, const Examples& train, int64_t vocabulary, const TaskFormat& task);

// One example a row, or for a language model one for each window of a long row. `name` opens the warnings.
Split encode_rows(const Examples& examples, const TaskFormat& task, const Tokenizer& tokenizer,
                  const DataConfig& config, int64_t most_in_memory, const std::string& name,
                  std::vector<std::string>& warnings);

// A single example without labels, and with no special tokens but the frame's.
Split encode_long_text(const LongText& text, const Tokenizer& tokenizer, int64_t most_in_memory,
                       const Frame& frame = {});

}  // namespace ablate
