#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ablate/data/tokenizer/spec.h"
#include "ablate/data/tokenizer/tokenizer.h"

namespace ablate {

// A tokenizer's files, parsed.
struct TokenizerSpecs {
  TokenizerSpecs(const TokenizerFiles& files, const std::filesystem::path& folder);

  // The token that the configuration names under a key such as "mask_token".
  std::optional<std::string> named_token(std::string_view key) const;

  Spec config;
  Spec special_tokens;
  Spec pipeline;  // tokenizer.json, or what vocab.txt stands for
};

// The JSON of an entry of "added_tokens".
std::string special_token_json(std::string_view token, int64_t id);

}  // namespace ablate
