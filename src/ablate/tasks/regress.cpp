#include <nlohmann/json.hpp>

#include "ablate/data/dataset.h"
#include "ablate/stats/metrics.h"
#include "ablate/tasks/loss.h"

namespace ablate {
namespace {

template <class Measure>
std::optional<double> mean_over_columns(const LabelledItems& items, int64_t width, const Measure& metric) {
  double total = 0;
  for (int64_t column = 0; column < width; ++column) {
    std::vector<double> targets;
    std::vector<double> guesses;
    for (int64_t i = column; i < std::ssize(items.logits); i += width) {
      targets.push_back(items.targets[i]);
      guesses.push_back(items.logits[i]);
    }
    const std::optional<double> value = metric(targets, guesses);
    if (!value) return std::nullopt;
    total += *value;
  }
  return total / static_cast<double>(width);
}

// One number or several for each text, pair or image, by the squared error.
class RegressTask final : public Task {
 public:
  void describe(Fields& /*fields*/) override {}
  TaskFormat format() const override { return {.labels = LabelType::kNumbers, .pairs = TextPairs::kJoined}; }

  Tensor item_losses(const Architecture& /*model*/, const Batch& batch, const Tensor& logits) const override {
    return mean_over_outputs(batch, (logits - batch.values) * (logits - batch.values));
  }

  MetricSet metrics() const override {
    return {shared_metrics({"loss", "mse", "mae", "pearson", "spearman", "r2"}), "mse"};
  }

  MetricValues score(const Architecture& model, const Split& split, const Predictions& predictions,
                     bool /*with_auc*/) const override {
    const LabelledItems items(split, predictions, true);
    const auto averaged = [&](const auto& metric) { return mean_over_columns(items, model.outputs(), metric); };
    return {
        {"loss", items.mean_loss()},    {"mse", averaged(mean_squared_error)}, {"mae", averaged(mean_absolute_error)},
        {"pearson", averaged(pearson)}, {"spearman", averaged(spearman)},      {"r2", averaged(r_squared)}};
  }

  ConstantScores constant_scores(const Dataset& data, const Split& split) const override {
    return constant_regression_scores(split.values, std::ssize(data.labels));
  }

  std::string predictions_csv(const Architecture& model, const Split& split, const Predictions& predictions,
                              int64_t /*top_logits*/) const override {
    return csv_of_outputs(model, split, predictions, "prediction_");
  }

  std::string answer(const Questions& /*questions*/, int64_t /*example*/, const Predictions& predictions,
                     const std::vector<int64_t>& items) const override {
    const std::span<const float> logits = predictions.logits_of(items.at(0));
    const std::string numbers = json_numbers(logits);
    const Json values = Json::parse(numbers);
    return with_logits({{"label", has_nan(logits) ? Json() : (logits.size() == 1 ? values[0] : values)}}, numbers);
  }
};

}  // namespace

void add_regress_task(Registry<Task>& tasks) { tasks.add<RegressTask>("regress"); }

}  // namespace ablate
