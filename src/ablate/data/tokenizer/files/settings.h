#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/data/tokenizer/added_tokens.h"
#include "ablate/data/tokenizer/files/spec.h"
#include "ablate/data/tokenizer/tokenizer.h"

namespace ablate {

// An empty object if there is no such file.
Spec parse_if_present(const TokenizerFiles& files, const std::filesystem::path& folder, const std::string& name);

// tokenizer_config.json, with the two older files that it has taken over: special_tokens_map.json and
// added_tokens.json. Transformers reads those only if the first has no added_tokens_decoder.
class TokenizerSettings {
 public:
  using DefaultTokens = std::map<std::string, std::string>;  // a class's, such as "mask_token": "[MASK]"

  TokenizerSettings(const TokenizerFiles& files, const std::filesystem::path& folder);

  Spec operator[](std::string_view key) const;
  // The token that the files name under a key such as "mask_token".
  std::optional<std::string> named_token(std::string_view key) const;
  // The same for Transformers, which falls back on the class's unless the key is null.
  std::optional<std::string> token(const std::string& key, const DefaultTokens& defaults) const;

  // What Transformers adds to the vocabulary, in the order that gives new tokens their ids. `listed` are those of
  // tokenizer.json, which a class that builds its own tokenizer keeps only without an added_tokens_decoder.
  std::vector<AddedTokens::Token> added_tokens(const Spec& listed, bool rebuilt, const DefaultTokens& defaults) const;

 private:
  bool is_legacy() const { return !config_.has("added_tokens_decoder"); }
  std::vector<AddedTokens::Token> special_tokens(const DefaultTokens& defaults) const;
  std::map<int64_t, AddedTokens::Token> tokens_by_id(const Spec& listed) const;

  Spec config_;
  Spec special_map_;
  Spec added_ids_;
};

}  // namespace ablate
