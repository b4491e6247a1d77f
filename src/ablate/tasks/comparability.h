#pragma once

#include "ablate/data/dataset.h"

// Whether the scores on two data sets measure the same thing, and what they must beat to mean anything.
namespace ablate {

// The test split, or where there is none the validation split.
const Split& reported_split(const Dataset& data);

// Whether another tokenizer gives a language model other tokens to predict.
bool have_other_tokens(const Dataset& ours, const Dataset& baseline);
// Empty when they compare. `instead` is the advice where only the tokens differ.
std::string reason_not_to_compare(const Dataset& ours, const Dataset& baseline, const std::string& metric,
                                  const std::string& instead = "set compare.metric: bits_per_byte");

// The metric on the reported split for an answer that ignores the input. See docs/statistics.md.
std::optional<double> constant_answer_score(const Dataset& data, const std::string& metric);

}  // namespace ablate
