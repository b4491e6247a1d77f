#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ablate/references/labelled.h"

namespace ablate {
namespace {

// L-BFGS keeps some twenty copies of them.
constexpr int64_t kMostLinearWeights = 4'000'000;

// A labelled word's are the word, and each neighbour within `order` - 1 places with its distance.
std::vector<std::string> terms_of(const WordItem& item, int64_t order) {
  std::vector<std::string> terms;
  const int64_t count = std::ssize(item.words);
  if (item.place >= 0) {
    for (int64_t i = std::max<int64_t>(0, item.place - order + 1); i < std::min(count, item.place + order); ++i)
      terms.push_back(strf("{} {}", i - item.place, lowercase_word(item.words[i])));
    return terms;
  }
  for (int64_t first = 0; first < count; ++first) {
    std::string run;
    for (int64_t i = first; i < std::min(count, first + order); ++i)
      terms.push_back(run += " " + lowercase_word(item.words[i]));
  }
  return terms;
}

// As scikit-learn's TfidfVectorizer.
class TfIdf {
 public:
  TfIdf(const std::vector<WordItem>& training, int64_t order, int64_t most_terms) : order_(order) {
    std::unordered_map<std::string, int64_t> documents;
    for (const WordItem& item : training) {
      std::vector<std::string> terms = terms_of(item, order);
      std::ranges::sort(terms);
      terms.erase(std::ranges::unique(terms).begin(), terms.end());
      for (const std::string& term : terms) ++documents[term];
    }
    std::vector<std::pair<int64_t, std::string_view>> ranked;
    ranked.reserve(documents.size());
    for (const auto& [term, count] : documents) ranked.emplace_back(-count, term);
    std::ranges::sort(ranked);
    ranked.resize(std::min(std::ssize(ranked), most_terms));
    for (const auto& [negated, term] : ranked) {
      columns_.emplace(term, static_cast<int32_t>(idf_.size()));
      idf_.push_back(1 + std::log(static_cast<double>(training.size() + 1) / static_cast<double>(1 - negated)));
    }
  }

  SparseRows operator()(const std::vector<WordItem>& items) const {
    SparseRows rows = {.width = std::ssize(idf_)};
    for (const WordItem& item : items) {
      std::map<int32_t, double> weights;
      for (const std::string& term : terms_of(item, order_)) {
        if (const auto column = columns_.find(term); column != columns_.end())
          weights[column->second] += idf_[column->second];
      }
      double squares = 0;
      for (const auto& [column, weight] : weights) squares += weight * weight;
      for (const auto& [column, weight] : weights) rows.add(column, weight / std::sqrt(squares));
      rows.end_row();
    }
    return rows;
  }

  int64_t size() const { return std::ssize(idf_); }

 private:
  int64_t order_;
  std::unordered_map<std::string, int32_t> columns_;
  std::vector<double> idf_;
};

}  // namespace

ReferenceResult fit_word_counts(const ReferenceContext& context, int64_t order) {
  const int64_t most_terms = std::max<int64_t>(1, kMostLinearWeights / std::ssize(context.data.labels));
  const std::string what =
      !labels_words(context.data.task)
          ? (order == 1 ? "the TF-IDF of the words" : strf("the TF-IDF of runs of 1 to {} words", order))
          : (order == 1 ? "the word alone" : strf("the word and {} on each side", order - 1));
  bool is_cut = false;
  const auto fit_features = [&](const std::vector<WordItem>& training) {
    TfIdf features(training, order, most_terms);
    is_cut = features.size() == most_terms;
    return features;
  };
  ReferenceResult result = fit_linear_reference(context, fit_features, what);
  if (is_cut) result.description += strf(", keeping the {} commonest terms", most_terms);
  return result;
}

}  // namespace ablate
