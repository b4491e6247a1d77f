#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "ablate/data/tokenizer/files/classes.h"

namespace ablate {

// The steps that a tokenizer's files stand for: tokenizer.json's, or with `hints` what Transformers makes of them.
class TokenizerSpecs {
 public:
  TokenizerSpecs(const TokenizerFiles& files, const std::filesystem::path& folder,
                 const std::optional<ModelHints>& hints);

  // A class's template names its tokens, whose ids are known only once they are added.
  Spec post_processor(const std::function<int32_t(const std::string& token)>& id_of) const;

  TokenizerSettings settings;
  Spec pipeline;  // tokenizer.json, or an empty object
  Spec model;
  Spec normalizer;
  Spec pre_tokenizer;
  Spec decoder;
  std::vector<AddedTokens::Token> added_tokens;
  bool splits_special_tokens = false;
  bool truncates_left = false;
  bool gives_types = true;
  int64_t max_length = 0;
  std::vector<std::string> warnings;

 private:
  std::optional<TokenizerClass> class_for_pipeline(const std::string& name, const ModelHints& hints);
  TokenizerClass class_for_vocab_files(const TokenizerFiles& files, const std::filesystem::path& folder,
                                       const std::string& name);
  std::optional<std::string> missing_token(const TokenizerClass& built) const;
  void read_options(const std::string& name, const ModelHints& hints);

  std::optional<TokenizerClass> class_;
};

// The JSON of an entry of "added_tokens".
std::string special_token_json(std::string_view token, int64_t id);

}  // namespace ablate
