#pragma once

#include <filesystem>

#include "ablate/data/tokenizer/files/spec.h"
#include "ablate/data/tokenizer/tokenizer.h"

// The files that came before tokenizer.json, each as the "model" that it would have. `folder` names them in errors.
namespace ablate {

Spec read_vocab_txt(const TokenizerFiles& files, const std::filesystem::path& folder, std::string_view unknown_token);
Spec read_vocab_and_merges(const TokenizerFiles& files, const std::filesystem::path& folder);

}  // namespace ablate
