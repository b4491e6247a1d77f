#include "ablate/model/loss.h"

#include "ablate/graph/functions.h"
#include "ablate/kernels/vocabulary_loss.h"

namespace ablate {

ItemScores vocabulary_scores(const Transformer& transformer, const Tensor& logits) {
  const OpLabel named("loss");
  const Forms& forms = transformer.options().forms;
  const Tensor& labels = transformer.batch().labels;
  if (forms.loss) return cpu_vocabulary_scores(transformer.output(), labels);
  if (forms.blocks) return chunked_scores(transformer.output(), labels, {forms.devices});
  return {cross_entropy(logits, labels), argmax(logits)};
}

Tensor vocabulary_loss(const Transformer& transformer, const Tensor& logits, const Tensor& scale) {
  const OpLabel named("loss");
  const Forms& forms = transformer.options().forms;
  const Tensor& labels = transformer.batch().labels;
  if (forms.loss) {
    const OutputLayer& layer = transformer.output();
    const std::string table = transformer.parameters_of(layer.weight).at(0).first.name;
    return cpu_vocabulary_loss(layer, labels, scale, is_frozen(transformer.model(), table));
  }
  if (forms.blocks) return chunked_loss(transformer.output(), labels, scale, {forms.devices});
  return sum(cross_entropy(logits, labels)) * scale;
}

}  // namespace ablate
