#pragma once

#include "ablate/infer/generation/generator.h"
#include "ablate/infer/model_input.h"

// `ablate generate`.
namespace ablate {

struct GenerateRequest {
  ModelRequest model;  // its file has the prompts, unless they are given here
  std::vector<std::string> prompts;
  GenerationSettings settings;  // the end tokens are the model's
  int64_t seed = 0;
  bool needs_max_tokens = true;  // else a text may end early, where learned positions do
};

struct GeneratedText {
  Continuation continuation;
  std::string text;       // of its ids alone, as Transformers decodes them
  std::string full_text;  // the prompt and what follows it

  std::string json() const;
};

// One for each prompt. Throws InputError.
std::vector<GeneratedText> generate(const GenerateRequest& request, const BackendOptions& devices);

}  // namespace ablate
