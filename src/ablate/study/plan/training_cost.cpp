#include "ablate/study/plan/training_cost.h"

#include <algorithm>
#include <cmath>

#include "ablate/graph/computation.h"
#include "ablate/graph/gradient.h"
#include "ablate/models/network.h"
#include "ablate/optim/update.h"
#include "ablate/study/outline.h"
#include "ablate/tasks/loss.h"
#include "ablate/train/schedule.h"

namespace ablate {
namespace {

// Counted on the graph, where a frozen part has no gradient. The attention kernel counts only what a window sees.
double forward_and_backward_flops(const Variant& variant, int64_t length) {
  const Architecture& model = variant.model;
  BatchShape shape = {1, length, 1, variant.data->train.answers};
  if (model.task().masked)
    shape.outputs =
        std::max<int64_t>(1, std::llround(variant.config.train.task->masking().rate * static_cast<double>(length)));
  const std::unique_ptr<Network> network = make_network(model, shape, {.forms = {.attention = true}});
  const Tensor loss = sum(item_losses(model, network->batch(), network->logits()));
  Tensors trained;
  for (const auto& [parameter, tensor] : network->parameters_of(loss)) {
    if (trainable_part(model, parameter).count > 0) trained.push_back(tensor);
  }
  Computation step;
  step.output("loss", loss);
  for (const Tensor& gradient : gradients(loss, trained)) step.output("gradient", gradient);
  return step.flops();
}

}  // namespace

TrainingCost training_cost(const Variant& variant) {
  const Split& train = variant.data->train;
  const int64_t batch_size = variant.config.train.batch_size;
  const int64_t max_length = variant.config.data.max_length;
  const Schedule schedule(variant.config.train, train, max_length);
  if (schedule.steps == 0) return {};
  // An epoch's last batch has only the rows that are left.
  const int64_t epochs = train.long_text ? 0 : schedule.steps / schedule.steps_per_epoch;
  const double examples =
      static_cast<double>(epochs) * static_cast<double>(train.size()) +
      static_cast<double>(schedule.steps - epochs * schedule.steps_per_epoch) * static_cast<double>(batch_size);
  const double length = train.long_text ? static_cast<double>(max_length)
                                        : static_cast<double>(train.offsets.back()) / static_cast<double>(train.size());
  const int64_t whole = std::llround(length);
  const double tokens = examples * length;
  const double update = update_program(*variant.config.train.optimizer, trained_parameters(variant.model)).flops();
  return {examples, variant.model.reads_images() ? 0 : std::round(tokens),
          forward_and_backward_flops(variant, whole) * tokens / static_cast<double>(whole) +
              update * static_cast<double>(schedule.steps)};
}

double step_flops(const Variant& variant) {
  return forward_and_backward_flops(variant, mean_length(variant)) *
         static_cast<double>(variant.config.train.batch_size);
}

}  // namespace ablate
