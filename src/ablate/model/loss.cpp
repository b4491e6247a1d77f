#include "ablate/model/loss.h"

#include "ablate/graph/functions.h"

namespace ablate {

Tensor item_losses(const Architecture& model, const Batch& batch, const Tensor& logits) {
  const OpLabel named("loss");
  if (!batch.values && !model.config.head.one_logit) return cross_entropy(logits, batch.labels);
  const Tensor targets = batch.values ? batch.values : unsqueeze(convert(batch.labels, DType::kF32), 1);
  const Tensor each =
      model.task() == Task::kRegress ? (logits - targets) * (logits - targets) : softplus(logits) - logits * targets;
  return select(less(batch.labels, 0), 0, mean(each));
}

}  // namespace ablate
