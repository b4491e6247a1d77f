#pragma once

#include "ablate/knockout/loaded_model.h"
#include "ablate/knockout/patching_data.h"

namespace ablate {

// Each is a mean over the tokens that attend.
struct HeadScores {
  double entropy = 0;   // in nats
  double distance = 0;  // in tokens
  // Shares of the attention.
  double previous_token = 0;
  double first_token = 0;
  double special_tokens = 0;
  double induction = 0;  // on repeated random tokens: to the token after this one's earlier occurrence
};

// Sequences of random ordinary tokens, each followed by itself, after the tokenizer's begin token if it has one.
Split repeated_random_tokens(const Architecture& model, const Tokenizer& tokenizer, int64_t seed);

// `repeated` is from repeated_random_tokens.
std::vector<HeadScores> head_scores(const LoadedModel& loaded, const Split& split, const Split& repeated,
                                    const std::vector<Site>& heads);

// [queries, keys] for each head, on a split of one example.
std::vector<HostArray> attention_maps(const LoadedModel& loaded, const Split& example, const std::vector<Site>& heads);

}  // namespace ablate
