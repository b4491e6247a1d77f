#include "ablate/evaluation/likelihood_scorer.h"

#include <algorithm>
#include <cmath>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/data/storage/cache.h"
#include "ablate/evaluation/continuations.h"

namespace ablate {
namespace {

struct EncodedItem {
  Alternatives alternatives;
  bool has_unknown = false;
  bool is_cut = false;
};

EncodedItem encode_item(const PromptedItem& item, const std::string& delimiter, const ContinuationEncoder& encoder,
                        int64_t max_length, const EvaluationContext& context) {
  std::vector<std::string> continuations;
  continuations.reserve(item.answers.size());
  for (const std::string& answer : item.answers) continuations.push_back(delimiter + answer);
  EncodedItem encoded;
  for (auto& [each, has_unknown] : encoder.encode(item.context, continuations)) {
    const std::string& answer = item.answers[encoded.alternatives.size()];
    if (each.scored == 0)
      reject_at(item.where, "'{:.60}' adds no token to what comes before it, so it has no score; fix the row", answer);
    if (each.scored > max_length) {
      reject_at(item.where, "'{:.60}' has {} tokens, and the model reads at most {}; raise {}, or drop the row", answer,
                each.scored, max_length, context.key("max_length"));
    }
    // The last token is predicted, and not read.
    const int64_t excess = std::max<int64_t>(0, std::ssize(each.tokens) - 1 - max_length);
    each.tokens.erase(each.tokens.begin(), each.tokens.begin() + excess);
    encoded.is_cut = encoded.is_cut || excess > 0;
    encoded.has_unknown = encoded.has_unknown || has_unknown;
    encoded.alternatives.push_back(std::move(each));
  }
  return encoded;
}

bool ties_with_right(const Alternatives& alternatives, size_t right) {
  return std::ranges::count(alternatives, alternatives[right].tokens, &ScoredEnding::tokens) > 1;
}

bool has_empty_answer(const PromptedItem& item) { return std::ranges::count(item.answers, "") > 0; }

bool has_stray_space(const PromptedItem& item) {
  const auto is_padded = [](const std::string& answer) { return answer.starts_with(' ') || answer.ends_with(' '); };
  return item.context.ends_with(' ') || std::ranges::any_of(item.answers, is_padded);
}

}  // namespace

LikelihoodScorer::LikelihoodScorer(std::vector<PromptedItem> items, const ItemKeys& keys,
                                   const EvaluationContext& context)
    : items_(std::move(items)) {
  examples = std::ssize(items_);
  max_length = keys.file.max_length > 0 ? keys.file.max_length : context.model.max_length;
  encode(keys, context);
  tokens = LikelihoodPlan(encoded_, {}).rows();
  Sha256 hash;
  hash.field("likelihoods 1");
  for (size_t i = 0; i < items_.size(); ++i) {
    items_[i].context = std::string();
    hash.field(strf("{} {} {}", items_[i].row, items_[i].right, items_[i].answers.size()));
    for (const std::string& answer : items_[i].answers) hash.field(answer);
    for (const ScoredEnding& each : encoded_[i]) hash.field(bytes_of(each.tokens)).field(std::to_string(each.scored));
  }
  digest = hash.hex();
}

void LikelihoodScorer::encode(const ItemKeys& keys, const EvaluationContext& context) {
  const ContinuationEncoder encoder(*context.tokenizer);
  const std::string& delimiter = keys.target_delimiter;
  std::vector<EncodedItem> all(items_.size());
  parallel_for(examples, [&](int64_t i) { all[i] = encode_item(items_[i], delimiter, encoder, max_length, context); });
  int64_t ties = 0;
  int64_t spaced = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    const PromptedItem& item = items_[i];
    ties += ties_with_right(all[i].alternatives, item.right) ? 1 : 0;
    spaced += delimiter == " " && (item.context.ends_with(' ') || item.answers[item.right].starts_with(' ')) ? 1 : 0;
    encoded_.push_back(std::move(all[i].alternatives));
  }
  items_with_unknown_ = std::ranges::count(all, true, &EncodedItem::has_unknown);
  warn_of_items(std::ranges::count(all, true, &EncodedItem::is_cut),
                strf("lost the start of their context, to fit in {} tokens (max_length)", max_length));
  warn_of_items(items_with_unknown_, "have an answer that the tokenizer cannot spell, and its unknown token is scored");
  warn_of_items(ties, "have a wrong answer with the right one's tokens; of the two, the first wins");
  warn_of_items(std::ranges::count_if(items_, has_empty_answer),
                "have an empty choice, which is short and tends to win");
  if (2 * spaced > examples) {
    warn_of_items(spaced, "have two spaces before the answer; set target_delimiter to ''");
  } else if (delimiter == " ") {
    warn_of_items(std::ranges::count_if(items_, has_stray_space),
                  "have an extra space before or after an answer, which is scored too; remove it, or set data.clean");
  }
}

void LikelihoodScorer::warn_of_items(int64_t count, std::string_view what) {
  if (count > 0) warnings.push_back(strf("{} of {} {}", count, count_of(examples, "item"), what));
}

EntryMetric LikelihoodScorer::accuracy_metric(std::string name, std::optional<double> constant) const {
  return {std::move(name), true, share(1), constant};
}

void LikelihoodScorer::check(const Architecture& model) const {
  for (size_t i = 0; i < items_.size(); ++i) {
    for (const ScoredEnding& each : encoded_[i]) {
      const int32_t id = std::ranges::max(each.tokens);
      if (id < model.task_spec.vocabulary) continue;
      reject_at(
          items_[i].where,
          "the row has the token id {}, but the model has only {} tokens; resize its embeddings, or change the text",
          id, model.task_spec.vocabulary);
    }
  }
}

std::vector<Computation> LikelihoodScorer::computations(const Architecture& model, const EvaluationSetup& setup) const {
  return {LikelihoodPlan(encoded_, setup).computation(model)};
}

EvaluationResult LikelihoodScorer::run(const TrainedModel& model) const {
  const LikelihoodPlan plan(encoded_, model.setup);
  const Program program = model.backend.compile(plan.computation(model.architecture));
  const Arrays weights = model.upload();
  const auto busy_seconds = [] { return monotonic_seconds() - seconds_waited_for_programs(); };
  const double started = busy_seconds();
  const Likelihoods likelihoods = plan.run(model.architecture, program, model.mesh, weights);
  log_debug("scored the answers in {:.3f} s", busy_seconds() - started);
  EvaluationResult result = judge(likelihoods);
  // The first answer would win every such item.
  const bool is_broken = std::ranges::any_of(likelihoods, [](const std::vector<Likelihood>& item) {
    return std::ranges::any_of(item, [](const Likelihood& each) { return std::isnan(each.log_probability); });
  });
  for (auto& [name, value] : result.scores) {
    if (is_broken || !std::isfinite(value.value_or(0))) value.reset();
  }
  return result;
}

}  // namespace ablate
