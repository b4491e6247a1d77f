#include "ablate/data/generated/token_task.h"
#include "ablate/data/tokenizer/tokenizer.h"
#include "ablate/evaluation/split_scorer.h"

namespace ablate {
namespace {

// The generated task that a model was trained on, at other sizes.
class SyntheticEvaluation final : public Evaluation {
 public:
  void describe(Fields& fields) override {
    fields.choice("synthetic", task_, {"recall", "selective_copy"},
                  "new examples of the [generated task](data.md#recall-and-selective-copying) that the model knows");
    fields.add("max_length", max_length_, "the most tokens in an input; by default the run's", {0, 1 << 20});
    fields.add("recall.pairs", pairs_, "for recall, the pairs in an example; 0 is as in training", {0, 1 << 18});
    fields.add("selective_copy.tokens", tokens_, "for selective_copy, the tokens to copy; 0 is as in training",
               {0, 1 << 18});
    fields.add("examples", examples_, "how many to generate", {1, 1e6});
  }

  std::vector<std::string> marks() const override { return {"synthetic"}; }

  std::unique_ptr<Scorer> load(const EvaluationContext& context) const override {
    context.require_causal("synthetic");
    const DataConfig config = config_for(context);
    if (!knows_token_task(*context.tokenizer, config)) {
      reject_at(context.at("synthetic"),
                "{}: the model does not know this task's tokens; train it with data.synthetic: {}",
                context.key("synthetic"), is_recall() ? "recall" : "selective_copy");
    }
    check_sizes(context);
    KeyLocations locations(context.at("synthetic"));
    for (const std::string key : {"max_length", "examples", own_size()}) {
      if (context.locations.has(key)) locations.set("data." + key, context.at(key));
    }
    auto scorer = std::make_unique<SplitScorer>(token_task_test_split(config, examples_, locations), config.max_length,
                                                "the synthetic task", context);
    scorer->methods =
        strf("is scored on the answers in {} of {}", count_of(examples_, "example"), token_task_of(config)->summary());
    return scorer;
  }

 private:
  enum class Generated : uint8_t { kRecall, kSelectiveCopy };

  bool is_recall() const { return task_ == Generated::kRecall; }
  const char* own_size() const { return is_recall() ? "recall.pairs" : "selective_copy.tokens"; }

  void check_sizes(const EvaluationContext& context) const {
    const char* other = is_recall() ? "selective_copy.tokens" : "recall.pairs";
    if (context.locations.has(other))
      reject_at(context.at(other), "{} belongs to the other task; set {}", context.key(other), own_size());
  }

  DataConfig config_for(const EvaluationContext& context) const {
    DataConfig config = context.data;
    config.synthetic = is_recall() ? Synthetic::kRecall : Synthetic::kSelectiveCopy;
    config.vocabulary = context.tokenizer->vocabulary_size();
    if (max_length_ > 0) config.max_length = max_length_;
    if (pairs_ > 0) config.recall_pairs = pairs_;
    if (tokens_ > 0) config.copied_tokens = tokens_;
    return config;
  }

  Generated task_ = Generated::kRecall;
  int64_t max_length_ = 0;
  int64_t pairs_ = 0;
  int64_t tokens_ = 0;
  int64_t examples_ = 1000;
};

}  // namespace

void add_synthetic_evaluation(Registry<Evaluation>& kinds) { kinds.add<SyntheticEvaluation>("synthetic"); }

}  // namespace ablate
