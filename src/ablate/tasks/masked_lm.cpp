#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/data/dataset.h"
#include "ablate/data/tokenizer/tokenizer.h"
#include "ablate/tasks/language_model.h"

namespace ablate {
namespace {

// Some tokens are hidden, and predicted from both sides, as in BERT.
class MaskedLmTask final : public LanguageModelTask {
 public:
  void describe(Fields& fields) override {
    LanguageModelTask::describe(fields);
    masking_.describe(fields);
  }
  TaskFormat format() const override { return {.unit = LabelUnit::kToken, .labels = LabelType::kNone, .masked = true}; }
  MaskingConfig masking() const override { return masking_; }

  void settle(const RunSetup& run) override {
    if (run.data.tokenizer->special().mask) return;
    reject_at(run.locations.of("task"),
              "masked_lm needs a mask token, and this model's tokenizer has none; use causal_lm");
  }

  MetricSet metrics() const override { return {shared_metrics({"loss", "accuracy", "perplexity"}), "loss"}; }

  ConstantScores constant_scores(const Dataset& data, const Split& split) const override {
    const auto maskable = [](const Split& tokens, size_t place) {
      return tokens.roles[place] == TokenRole::kSpecial ? kNoLabel : tokens.ids[place];
    };
    return unigram_scores(data, given_labels(with_evaluation_masks(split, {}, *data.tokenizer).token_labels), maskable);
  }

  void ask(Questions& questions) const override {
    Split& split = questions.split;
    const std::optional<int32_t> mask = questions.tokenizer.special().mask;
    if (!mask) reject("{}: the tokenizer has no mask token; set mask_token", questions.model_name);
    if (std::ranges::count(split.ids, *mask) == 0) {
      reject("{}: no text has a {} for the masked language model to fill in; to classify, fine-tune {} first",
             questions.file, questions.tokenizer.token(*mask), questions.model_name);
    }
    std::ranges::transform(split.ids, split.token_labels.begin(),
                           [&](int32_t id) { return id == *mask ? 0 : kNoLabel; });
  }

  std::string answer(const Questions& questions, int64_t /*example*/, const Predictions& predictions,
                     const std::vector<int64_t>& items) const override {
    Json fields;
    for (const char* key : {"label", "id", "position"}) fields[key] = Json::array();
    std::vector<std::string> logits;
    for (const int64_t item : items) {
      fields["label"].push_back(token_text(questions, predictions, item));
      fields["id"].push_back(predictions.classes[item]);
      fields["position"].push_back(predictions.positions[item]);
      logits.push_back(json_numbers(predictions.logits_of(item)));
    }
    return with_logits(fields, "[" + join(logits, ",") + "]");
  }

 private:
  MaskingConfig masking_;
};

}  // namespace

void add_masked_lm_task(Registry<Task>& tasks) { tasks.add<MaskedLmTask>("masked_lm"); }

}  // namespace ablate
