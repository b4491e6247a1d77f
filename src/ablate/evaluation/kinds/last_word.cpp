#include <algorithm>
#include <cmath>

#include "ablate/base/csv.h"
#include "ablate/evaluation/likelihood_scorer.h"

namespace ablate {
namespace {

class LastWordScorer final : public LikelihoodScorer {
 public:
  LastWordScorer(std::vector<PromptedItem> all, const ItemKeys& keys, const EvaluationContext& context)
      : LikelihoodScorer(std::move(all), keys, context) {
    metrics = {accuracy_metric("accuracy", std::nullopt), {"perplexity", false}};
  }

  // Both metrics are of whole words, so they compare across tokenizers that can spell the same ones.
  std::string reason_not_to_compare(const Scorer& baseline, const std::string& /*metric*/) const override {
    constexpr double kNegligibleShare = 0.001;
    const auto& usual = dynamic_cast<const LastWordScorer&>(baseline);
    if (!std::ranges::equal(items(), usual.items(), {}, &PromptedItem::answers, &PromptedItem::answers))
      return "scored on other words than the baseline, since data.clean rewrites them differently";
    if (share(std::abs(items_with_unknown() - usual.items_with_unknown())) <= kNegligibleShare) return "";
    return strf("scored on other words than the baseline, since its tokenizer cannot spell {} and the baseline's {}",
                items_with_unknown(), usual.items_with_unknown());
  }

 private:
  EvaluationResult judge(const Likelihoods& likelihoods) const override {
    std::string csv = csv_row({"row", "correct", "loglikelihood"});
    int64_t correct = 0;
    double total = 0;
    for (size_t i = 0; i < items().size(); ++i) {
      const auto [log_probability, is_greedy] = likelihoods[i].front();
      correct += is_greedy ? 1 : 0;
      total += log_probability;
      csv += csv_row(
          {std::to_string(items()[i].row), is_greedy ? "1" : "0", float_text(static_cast<float>(log_probability))});
    }
    return {{{"accuracy", share(correct)}, {"perplexity", std::exp(-total / static_cast<double>(examples))}}, csv};
  }
};

// As in LAMBADA: the model is right if greedy decoding would give the continuation.
class LastWordEvaluation final : public Evaluation {
 public:
  void describe(Fields& fields) override {
    keys_.describe(fields);
    fields.add("continuation", continuation_, "last-word prediction: the column of what follows each text");
    fields.add("last_word", last_word_, "the same, where that is the part of the text after its last space");
    prompt_.describe(fields);
  }

  std::vector<std::string> marks() const override { return {"continuation", "last_word"}; }

  std::unique_ptr<Scorer> load(const EvaluationContext& context) const override {
    const char* mark = context.locations.has("last_word") ? "last_word" : "continuation";
    context.require_causal(mark);
    if (last_word_ == !continuation_.empty()) {
      reject_at(context.at(mark), "either name a column in {}, or set {} to true", context.key("continuation"),
                context.key("last_word"));
    }
    const auto add = [&](const ItemFile& file, std::vector<PromptedItem>& items) { add_words(file, items); };
    const std::vector<std::string> columns(last_word_ ? 0 : 1, continuation_);
    auto scorer = std::make_unique<LastWordScorer>(prompt_.read(keys_, columns, add, context), keys_, context);
    scorer->methods = strf(
        "is last-word prediction on {} of {}, {}: a word is right if each of its tokens is the likeliest, and "
        "perplexity is for each word",
        count_of(scorer->examples, "item"), short_file_name(keys_.file.data), prompt_.shots_in_words());
    return scorer;
  }

 private:
  void add_words(const ItemFile& file, std::vector<PromptedItem>& items) const {
    const int64_t column = last_word_ ? 0 : file.column(continuation_, "continuation");
    for (PromptedItem& item : items) {
      const size_t space = item.context.rfind(' ');
      if (last_word_ && space == std::string::npos)
        reject_at(item.where, "the text has no space, so no last word to predict; fix the row");
      item.answers = {last_word_ ? item.context.substr(space + 1) : file.text(item.row, column)};
      if (last_word_) item.context.resize(space);
      if (item.answers.front().empty())
        reject_at(item.where, "the word to predict is empty; give one, with no space after it");
    }
  }

  ItemKeys keys_;
  PromptKeys prompt_;
  std::string continuation_;
  bool last_word_ = false;
};

}  // namespace

void add_last_word_evaluation(Registry<Evaluation>& kinds) { kinds.add<LastWordEvaluation>("last_word"); }

}  // namespace ablate
