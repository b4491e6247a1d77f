#include "ablate/model/loss.h"

#include "ablate/graph/functions.h"
#include "ablate/kernels/vocabulary_loss.h"

namespace ablate {

Tensor item_losses(const Architecture& model, const Batch& batch, const Tensor& logits) {
  const OpLabel named("loss");
  if (!batch.values && !model.config.head.one_logit) return cross_entropy(logits, batch.labels);
  const Tensor targets = batch.values ? batch.values : unsqueeze(convert(batch.labels, DType::kF32), 1);
  const Tensor each =
      model.task() == Task::kRegress ? (logits - targets) * (logits - targets) : softplus(logits) - logits * targets;
  return select(less(batch.labels, 0), 0, mean(each));
}

ItemScores item_scores(const Transformer& transformer, const Tensor& logits) {
  const OpLabel named("loss");
  const Architecture& model = transformer.model();
  const Forms& forms = transformer.options().forms;
  if (is_language_model(model.task())) {
    if (forms.loss) return cpu_vocabulary_scores(transformer.output(), transformer.batch().labels);
    if (forms.blocks) return chunked_scores(transformer.output(), transformer.batch().labels, {forms.devices});
  }
  return {item_losses(model, transformer.batch(), logits),
          model.config.head.one_logit ? convert(greater(reshape(logits, {-1}), 0), DType::kI32) : argmax(logits)};
}

Tensor total_loss(const Transformer& transformer, const Tensor& logits, const Tensor& scale) {
  const OpLabel named("loss");
  const Forms& forms = transformer.options().forms;
  if (is_language_model(transformer.model().task())) {
    if (forms.loss) {
      const OutputLayer& layer = transformer.output();
      const std::string table = transformer.parameters_of(layer.weight).at(0).first.name;
      return cpu_vocabulary_loss(layer, transformer.batch().labels, scale, is_frozen(transformer.model(), table));
    }
    if (forms.blocks) return chunked_loss(transformer.output(), transformer.batch().labels, scale, {forms.devices});
  }
  return sum(item_losses(transformer.model(), transformer.batch(), logits)) * scale;
}

}  // namespace ablate
