#include "ablate/tasks/loss.h"

#include "ablate/graph/functions.h"

namespace ablate {

ItemScores Task::item_scores(const Network& network, const Tensor& logits) const {
  const Architecture& model = network.model();
  return {item_losses(model, network.batch(), logits), likeliest_classes(model, logits)};
}

Tensor Task::training_loss(const Network& network, const Tensor& logits, const Tensor& scale) const {
  return sum(item_losses(network.model(), network.batch(), logits)) * scale;
}

Tensor item_losses(const Architecture& model, const Batch& batch, const Tensor& logits) {
  const OpLabel named("loss");
  return task_of(model.task())->item_losses(model, batch, logits);
}

ItemScores item_scores(const Network& network, const Tensor& logits) {
  const OpLabel named("loss");
  return task_of(network.model().task())->item_scores(network, logits);
}

Tensor training_loss(const Task& task, const Network& network, const Tensor& logits, const Tensor& scale) {
  const OpLabel named("loss");
  return task.training_loss(network, logits, scale);
}

Tensor likeliest_classes(const Architecture& model, const Tensor& logits) {
  return model.config.head.one_logit ? convert(greater(reshape(logits, {-1}), 0), DType::kI32) : argmax(logits);
}

Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets) { return softplus(logits) - logits * targets; }

Tensor mean_over_outputs(const Batch& batch, const Tensor& losses) {
  return select(less(batch.labels, 0), 0, mean(losses));
}

}  // namespace ablate
