#include <nlohmann/json.hpp>

#include "ablate/data/dataset.h"
#include "ablate/stats/metrics.h"
#include "ablate/tasks/loss.h"

namespace ablate {
namespace {

template <class Test>
Json labels_where(const Architecture& model, const Test& is_given) {
  Json names = Json::array();
  for (int64_t output = 0; output < model.outputs(); ++output) {
    if (is_given(output)) names.push_back(model.task_spec.labels[output]);
  }
  return names;
}

Json predicted_labels(const Architecture& model, std::span<const float> logits) {
  return labels_where(model, [&](int64_t output) { return logits[output] > 0; });
}

// Any number of labels for each text, pair or image, each under its own sigmoid.
class MultilabelTask final : public Task {
 public:
  void describe(Fields& /*fields*/) override {}
  TaskFormat format() const override { return {.labels = LabelType::kFlags, .pairs = TextPairs::kJoined}; }

  Tensor item_losses(const Architecture& /*model*/, const Batch& batch, const Tensor& logits) const override {
    return mean_over_outputs(batch, binary_cross_entropy(logits, batch.values));
  }

  MetricSet metrics() const override {
    return {shared_metrics({"loss", "accuracy", "f1_macro", "f1_weighted", "f1_micro", "roc_auc"}), "f1_micro"};
  }

  MetricValues score(const Architecture& model, const Split& split, const Predictions& predictions,
                     bool with_auc) const override {
    const LabelledItems items(split, predictions, true);
    const int64_t width = model.outputs();
    std::vector<int32_t> truth;
    std::vector<int32_t> guesses;
    for (size_t i = 0; i < items.logits.size(); ++i) {
      truth.push_back(items.targets[i] >= 0.5 ? 1 : 0);
      guesses.push_back(items.logits[i] > 0 ? 1 : 0);
    }
    return {{"loss", items.mean_loss()},
            {"accuracy", multilabel_accuracy(truth, guesses, width)},
            {"f1_macro", multilabel_f1(truth, guesses, width, Average::kMacro)},
            {"f1_weighted", multilabel_f1(truth, guesses, width, Average::kWeighted)},
            {"f1_micro", multilabel_f1(truth, guesses, width, Average::kMicro)},
            {"roc_auc", with_auc ? multilabel_roc_auc(truth, items.logits, width) : std::nullopt}};
  }

  ConstantScores constant_scores(const Dataset& data, const Split& split) const override {
    return constant_multilabel_scores(split.values, std::ssize(data.labels));
  }

  std::string predictions_csv(const Architecture& model, const Split& split, const Predictions& predictions,
                              int64_t top_logits) const override {
    if (top_logits == 0 || top_logits >= model.outputs()) return csv_of_outputs(model, split, predictions, "logit_");
    // The label and the prediction are then JSON lists of names.
    return csv_of_top_logits(model, split, predictions, top_logits, [&](int64_t example) {
      const auto is_true = [&](int64_t output) { return split.values[example * model.outputs() + output] >= 0.5; };
      return CsvCells{compact_json(labels_where(model, is_true)),
                      compact_json(predicted_labels(model, predictions.logits_of(example)))};
    });
  }

  std::string answer(const Questions& questions, int64_t /*example*/, const Predictions& predictions,
                     const std::vector<int64_t>& items) const override {
    const std::span<const float> logits = predictions.logits_of(items.at(0));
    return with_logits({{"label", has_nan(logits) ? Json() : predicted_labels(questions.model, logits)}},
                       json_numbers(logits));
  }
};

}  // namespace

void add_multilabel_task(Registry<Task>& tasks) { tasks.add<MultilabelTask>("multilabel"); }

}  // namespace ablate
