#include "ablate/models/loss.h"

#include "ablate/graph/functions.h"
#include "ablate/kernels/vocabulary_loss.h"
#include "ablate/models/parameters.h"

namespace ablate {

ItemScores vocabulary_scores(const Network& network, const Tensor& logits) {
  const OpLabel named("loss");
  const Forms& forms = network.options().forms;
  const Tensor& labels = network.batch().labels;
  if (forms.loss) return cpu_vocabulary_scores(network.output(), labels);
  if (forms.blocks) return chunked_scores(network.output(), labels, {forms.devices});
  return {cross_entropy(logits, labels), argmax(logits)};
}

Tensor vocabulary_loss(const Network& network, const Tensor& logits, const Tensor& scale, const LossOptions& options) {
  const OpLabel named("loss");
  const Forms& forms = network.options().forms;
  const Tensor& labels = network.batch().labels;
  if (forms.loss) {
    const OutputLayer& layer = network.output();
    const std::string table = network.parameters_of(layer.weight).at(0).first.name;
    return cpu_vocabulary_loss(layer, labels, scale, is_frozen(network.model(), table), options);
  }
  if (forms.blocks) return chunked_loss(network.output(), labels, scale, {forms.devices}, options);
  return sum(cross_entropy(logits, labels, options)) * scale;
}

}  // namespace ablate
