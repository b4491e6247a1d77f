#include <nlohmann/json.hpp>

#include "ablate/data/scored_text.h"
#include "ablate/tasks/language_model.h"

namespace ablate {
namespace {

// Each token predicts the next.
class CausalLmTask final : public LanguageModelTask {
 public:
  TaskFormat format() const override { return {.unit = LabelUnit::kToken, .labels = LabelType::kNone, .causal = true}; }

  MetricSet metrics() const override {
    std::vector<Metric> all = shared_metrics({"loss", "accuracy", "perplexity"});
    all.push_back({"bits_per_byte", false,
                   "the total loss in bits over the text's UTF-8 bytes; the default when variants' tokens differ"});
    return {all, "loss"};
  }

  ConstantScores constant_scores(const Dataset& data, const Split& split) const override {
    ConstantScores scores =
        unigram_scores(data, given_labels(split.token_labels),
                       [](const Split& tokens, size_t place) { return tokens.token_labels[place]; });
    if (!scores.empty()) scores["bits_per_byte"] = scores.at("loss") * loss_to_bits_per_byte(split);
    return scores;
  }

  void ask(Questions& questions) const override {
    Split& split = questions.split;
    for (int64_t example = 0; example < split.size(); ++example) split.token_labels[split.offsets[example + 1] - 1] = 0;
  }

  std::string answer(const Questions& questions, int64_t /*example*/, const Predictions& predictions,
                     const std::vector<int64_t>& items) const override {
    const int64_t item = items.at(0);
    return with_logits({{"label", token_text(questions, predictions, item)}, {"id", predictions.classes[item]}},
                       json_numbers(predictions.logits_of(item)));
  }
};

}  // namespace

void add_causal_lm_task(Registry<Task>& tasks) { tasks.add<CausalLmTask>("causal_lm"); }

}  // namespace ablate
