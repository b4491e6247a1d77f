#pragma once

#include "ablate/evaluation/likelihoods.h"
#include "ablate/evaluation/prompts.h"

namespace ablate {

// What the kinds share that ask how likely each of an item's answers is after its context.
class LikelihoodScorer : public Scorer {
 public:
  // Throws InputError for an answer that cannot be scored.
  LikelihoodScorer(std::vector<PromptedItem> items, const ItemKeys& keys, const EvaluationContext& context);

  void check(const Architecture& model) const final;
  std::vector<Computation> computations(const Architecture& model, const EvaluationSetup& setup) const final;
  EvaluationResult run(const TrainedModel& model) const final;

 protected:
  // By item and answer.
  using Likelihoods = std::vector<std::vector<Likelihood>>;
  virtual EvaluationResult judge(const Likelihoods& likelihoods) const = 0;

  // Their contexts are empty.
  const std::vector<PromptedItem>& items() const { return items_; }
  // How many have an answer with an unknown token.
  int64_t items_with_unknown() const { return items_with_unknown_; }
  // For a metric that counts items.
  EntryMetric accuracy_metric(std::string name, std::optional<double> constant) const;
  double share(int64_t count) const { return static_cast<double>(count) / static_cast<double>(examples); }

 private:
  void encode(const ItemKeys& keys, const EvaluationContext& context);
  void warn_of_items(int64_t count, std::string_view what);

  std::vector<PromptedItem> items_;
  std::vector<Alternatives> encoded_;
  int64_t items_with_unknown_ = 0;
};

}  // namespace ablate
