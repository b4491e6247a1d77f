#pragma once

#include "ablate/infer/generation/prompts.h"
#include "ablate/infer/generation/sampling.h"

namespace ablate {

constexpr int64_t kMostNewTokens = 1 << 20;

struct GenerationSettings {
  int64_t max_tokens = 50;
  Sampling sampling;
  int64_t batch_size = 16;
  TokenIds end_tokens;
};

// Why a continuation stops.
enum class Finish : uint8_t { kEndToken, kMaxTokens, kLastPosition };
std::string finish_name(Finish finish);

struct Continuation {
  TokenIds ids;  // the new ones, with any end token
  Finish finish = Finish::kMaxTokens;

  // As it reads after the prompt, so with any space that opens it, and without the end token.
  std::string text_after(const TokenIds& prompt, const Tokenizer& tokenizer) const;
};

// One that holds any batch of these prompts, and what is added to them.
CacheShape cache_shape_for(const Architecture& model, const std::vector<TokenIds>& prompts,
                           const GenerationSettings& settings, int64_t devices);

// Continues prompts in batches of one shape.
class Generator {
 public:
  // Starts compiling. `model` must outlive this. There is at least one prompt.
  Generator(const Architecture& model, std::vector<TokenIds> prompts, GenerationSettings settings,
            const ForwardOptions& forward, Backend& backend);

  // In the order of the prompts. A draw depends on the seed, its prompt's tokens and the step, and on nothing else.
  std::vector<Continuation> run(const Mesh& mesh, const Arrays& weights, int64_t seed) const;

 private:
  std::vector<Continuation> run_batch(const Mesh& mesh, const Arrays& weights, std::span<const TokenIds> prompts,
                                      int64_t seed) const;
  std::optional<Finish> finish_of(const TokenIds& prompt, const TokenIds& added) const;

  const Architecture& model_;
  std::vector<TokenIds> prompts_;
  GenerationSettings settings_;
  CacheShape shape_;
  CachedDecoder decoder_;
};

}  // namespace ablate
