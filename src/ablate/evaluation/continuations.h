#pragma once

#include "ablate/data/tokenizer/tokenizer.h"
#include "ablate/evaluation/likelihoods.h"

namespace ablate {

// Cuts a context and what follows it into tokens, as lm-evaluation-harness does.
class ContinuationEncoder {
 public:
  explicit ContinuationEncoder(const Tokenizer& tokenizer);

  struct Encoded {
    ScoredEnding continuation;  // `scored` is 0 if it adds no token to the context
    bool has_unknown = false;   // among its own tokens
  };
  // Throws InputError for an empty context, if the tokenizer has no token to stand for it.
  std::vector<Encoded> encode(std::string_view context, const std::vector<std::string>& continuations) const;

 private:
  Encoded after_nothing(const std::string& continuation) const;
  bool has_unknown(const Encoding& encoding, size_t first) const;

  const Tokenizer& tokenizer_;
  std::vector<int32_t> opening_;   // what the tokenizer puts before a text
  std::optional<int32_t> prefix_;  // stands for an empty context
};

}  // namespace ablate
