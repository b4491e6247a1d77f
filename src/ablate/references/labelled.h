#pragma once

#include "ablate/references/reference.h"
#include "ablate/stats/linear_model.h"

// The references of tasks with labels. An item is an example or, where words are labelled, a word.
namespace ablate {

// What an item says: an example's words and punctuation marks; or a labelled word, and then its sentence's others.
struct WordItem {
  std::span<const std::string> words;
  int64_t place = -1;  // of the labelled word
};

// A split's items, in order.
struct WordItems {
  WordItems(const Split& split, const Dataset& data);
  WordItems(const WordItems&) = delete;
  WordItems& operator=(const WordItems&) = delete;
  ~WordItems() = default;

  std::vector<std::vector<std::string>> texts;
  std::vector<WordItem> items;
};

std::string lowercase_word(std::string word);

LinearTargets targets_of(const Split& split, const Dataset& data);
// `logits` are [items, labels].
Scores score_logits(const ReferenceContext& context, const Split& split, std::span<const double> logits);

// Fitted to the training items, it then gives the rows of any.
using Features = std::function<SparseRows(const std::vector<WordItem>& items)>;
using FitFeatures = std::function<Features(const std::vector<WordItem>& training)>;

// A linear model on those features, which `what` names, with the penalty that does best on the validation split.
ReferenceResult fit_linear_reference(const ReferenceContext& context, const FitFeatures& fit_features,
                                     const std::string& what);
// The same on the TF-IDF of words, and of runs of up to `order` words.
ReferenceResult fit_word_counts(const ReferenceContext& context, int64_t order);

}  // namespace ablate
