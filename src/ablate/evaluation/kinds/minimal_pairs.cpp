#include "ablate/base/csv.h"
#include "ablate/evaluation/likelihood_scorer.h"

namespace ablate {
namespace {

class PairScorer final : public LikelihoodScorer {
 public:
  PairScorer(std::vector<PromptedItem> all, const ItemKeys& keys, const EvaluationContext& context)
      : LikelihoodScorer(std::move(all), keys, context) {
    // An answer that ignores the sentences cannot know their order either.
    metrics = {accuracy_metric("accuracy", 0.5)};
  }

 private:
  EvaluationResult judge(const Likelihoods& likelihoods) const override {
    std::string csv = csv_row({"row", "correct", "loglikelihood_good", "loglikelihood_bad"});
    int64_t correct = 0;
    for (size_t i = 0; i < items().size(); ++i) {
      const double good = likelihoods[i][0].log_probability;
      const double bad = likelihoods[i][1].log_probability;
      correct += good >= bad ? 1 : 0;
      csv += csv_row({std::to_string(items()[i].row), good >= bad ? "1" : "0", float_text(static_cast<float>(good)),
                      float_text(static_cast<float>(bad))});
    }
    return {{{"accuracy", share(correct)}}, csv};
  }
};

// A blank one would be likelier than any other.
std::string sentence_in(const ItemFile& file, int64_t row, int64_t column) {
  std::string sentence = file.text(row, column);
  if (trim(sentence).empty()) {
    reject_at(file.table().where(row), "the column '{}' is blank; give it a sentence, or drop the row",
              file.table().columns[column]);
  }
  return sentence;
}

// As in BLiMP: the model is right if it finds the good sentence the likelier.
class MinimalPairsEvaluation final : public Evaluation {
 public:
  void describe(Fields& fields) override {
    keys_.describe(fields);
    fields.add("good", good_, "minimal pairs: the column of acceptable sentences");
    fields.add("bad", bad_, "minimal pairs: the column of unacceptable ones");
  }

  std::vector<std::string> marks() const override { return {"good", "bad"}; }

  std::unique_ptr<Scorer> load(const EvaluationContext& context) const override {
    const char* mark = context.locations.has("good") ? "good" : "bad";
    context.require_causal(mark);
    if (good_.empty() || bad_.empty() || good_ == bad_) {
      reject_at(context.at(mark), "minimal pairs need two columns; name one in {} and the other in {}",
                context.key("good"), context.key("bad"));
    }
    const ItemFile file(keys_.file.data, "data", keys_.file, {good_, bad_}, context);
    const int64_t good = file.column(good_, "good");
    const int64_t bad = file.column(bad_, "bad");
    std::vector<PromptedItem> items;
    for (int64_t row = 0; row < file.table().size() && (keys_.limit == 0 || row < keys_.limit); ++row)
      items.emplace_back(file.item(row)).answers = {sentence_in(file, row, good), sentence_in(file, row, bad)};
    auto scorer = std::make_unique<PairScorer>(std::move(items), keys_, context);
    scorer->methods = strf("is the share of {} in {} whose acceptable sentence has the higher log-likelihood",
                           count_of(scorer->examples, "minimal pair"), short_file_name(keys_.file.data));
    return scorer;
  }

 private:
  ItemKeys keys_;
  std::string good_;
  std::string bad_;
};

}  // namespace

void add_minimal_pairs_evaluation(Registry<Evaluation>& kinds) { kinds.add<MinimalPairsEvaluation>("minimal_pairs"); }

}  // namespace ablate
