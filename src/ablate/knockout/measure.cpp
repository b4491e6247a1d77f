#include "ablate/knockout/measure.h"

#include <set>

#include "ablate/graph/functions.h"
#include "ablate/models/loss.h"
#include "ablate/tasks/loss.h"
#include "ablate/tasks/scoring.h"

namespace ablate {
namespace {

Tensor is_right(const Architecture& model, const Batch& batch, const Tensor& logits) {
  if (!batch.values) return convert(equal(likeliest_classes(model, logits), batch.labels), DType::kF32);
  return 1 -
         max(abs(convert(greater(logits, 0), DType::kF32) - convert(at_least(batch.values, 0.5), DType::kF32)), {-1});
}

// Of the edited model from the intact one: the expectation is under the intact one.
Tensor divergence(const Architecture& model, const Tensor& logits) {
  const Tensor intact = input("intact/logits", DType::kF32, logits.shape());
  if (model.task().labels == LabelType::kFlags || model.config.head.one_logit)
    return mean(sigmoid(intact) * (intact - logits) + (softplus(logits) - softplus(intact)));
  const Tensor expected = log_softmax(intact);
  return sum(exp(expected) * (expected - log_softmax(logits)), {-1});
}

Tensor logit_difference(const Architecture& model, const Batch& batch, const Tensor& logits) {
  if (model.config.head.one_logit) return reshape(logits, {-1}) * convert(2 * batch.labels - 1, DType::kF32);
  const Tensor wrong =
      is_language_model(model.task()) ? input("batch/wrong", DType::kI32, batch.labels.shape()) : 1 - batch.labels;
  return pick(logits, batch.labels) - pick(logits, wrong);
}

Tensor from_logits(const std::string& metric, const Transformer& transformer, const Tensor& logits) {
  const Architecture& model = transformer.model();
  const Batch& batch = transformer.batch();
  if (metric == "accuracy") return is_right(model, batch, logits);
  if (metric == "mae") return mean(abs(logits - batch.values));
  if (metric == "kl") return divergence(model, logits);
  if (metric == "probability") return exp(-item_losses(model, batch, logits));
  if (metric == "logit_difference") return logit_difference(model, batch, logits);
  if (is_mean_metric(metric)) return item_losses(model, batch, logits);
  const Tensor classes = unsqueeze(convert(likeliest_classes(model, logits), DType::kF32), 1);
  return labels_tokens(model.task()) ? classes : concat({classes, logits}, 1);
}

bool is_loss(const std::string& metric) { return metric == "loss" || metric == "perplexity"; }

// A batch is cut to hold fewer, so that one product serves all of a sweep's lanes. But a long row cannot be cut.
bool are_too_many(const Transformer& transformer, const Tensor& logits) {
  return is_language_model(transformer.model().task()) && element_count(logits.shape()) > int64_t{1} << 25;
}

}  // namespace

bool is_mean_metric(const std::string& metric) {
  static const std::set<std::string> kMeans = {"loss", "perplexity", "accuracy",    "mse",
                                               "mae",  "kl",         "probability", "logit_difference"};
  return kMeans.contains(metric);
}

bool higher_is_better(const std::string& metric, const TaskFormat& task) {
  if (metric == "probability" || metric == "logit_difference") return true;
  return metric != "kl" && find_metric(metric, task, "metric", {}).higher_is_better;
}

Tensor measure_items(const std::string& metric, const Transformer& transformer, const Tensor& logits) {
  const bool needs_only_scores = is_loss(metric) || metric == "accuracy" || metric == "probability";
  if (!needs_only_scores || !are_too_many(transformer, logits)) return from_logits(metric, transformer, logits);
  const ItemScores scores = item_scores(transformer, logits);
  if (metric == "accuracy") return convert(equal(scores.classes, transformer.batch().labels), DType::kF32);
  return metric == "probability" ? exp(-scores.losses) : scores.losses;
}

Tensor total_measure(const std::string& metric, const Transformer& transformer, const Tensor& logits) {
  if (is_loss(metric) && are_too_many(transformer, logits))
    return vocabulary_loss(transformer, logits, constant(1, DType::kF32));
  return sum(select(less(transformer.batch().labels, 0), 0, from_logits(metric, transformer, logits)));
}

int64_t measure_width(const std::string& metric, const Architecture& model) {
  return is_mean_metric(metric) || labels_tokens(model.task()) ? 1 : 1 + model.outputs();
}

HostBatch batch_of(const Architecture& model, const BatchShape& shape, const PatchingData& patching,
                   const Packing& packing) {
  HostBatch batch(model, shape, patching.split, packing);
  if (patching.wrong_answers.empty()) return batch;
  std::vector<int32_t> wrong;
  wrong.reserve(batch.items.size());
  for (const HostBatch::Item& item : batch.items)
    wrong.push_back(item.example < 0 ? kNoLabel : patching.wrong_answers[item.example]);
  batch.arrays["batch/wrong"] = HostArray::vector(wrong);
  return batch;
}

}  // namespace ablate
