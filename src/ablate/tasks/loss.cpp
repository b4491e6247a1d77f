#include "ablate/tasks/loss.h"

#include "ablate/graph/functions.h"

namespace ablate {

ItemScores Task::item_scores(const Transformer& transformer, const Tensor& logits) const {
  const Architecture& model = transformer.model();
  return {item_losses(model, transformer.batch(), logits), likeliest_classes(model, logits)};
}

Tensor Task::training_loss(const Transformer& transformer, const Tensor& logits, const Tensor& scale) const {
  return sum(item_losses(transformer.model(), transformer.batch(), logits)) * scale;
}

Tensor item_losses(const Architecture& model, const Batch& batch, const Tensor& logits) {
  const OpLabel named("loss");
  return task_of(model.task())->item_losses(model, batch, logits);
}

ItemScores item_scores(const Transformer& transformer, const Tensor& logits) {
  const OpLabel named("loss");
  return task_of(transformer.model().task())->item_scores(transformer, logits);
}

Tensor training_loss(const Task& task, const Transformer& transformer, const Tensor& logits, const Tensor& scale) {
  const OpLabel named("loss");
  return task.training_loss(transformer, logits, scale);
}

Tensor likeliest_classes(const Architecture& model, const Tensor& logits) {
  return model.config.head.one_logit ? convert(greater(reshape(logits, {-1}), 0), DType::kI32) : argmax(logits);
}

Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets) { return softplus(logits) - logits * targets; }

Tensor mean_over_outputs(const Batch& batch, const Tensor& losses) {
  return select(less(batch.labels, 0), 0, mean(losses));
}

}  // namespace ablate
