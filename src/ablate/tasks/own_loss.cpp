#include "ablate/tasks/own_loss.h"

#include "ablate/graph/functions.h"
#include "ablate/models/network.h"
#include "ablate/tasks/loss.h"
#include "ablate/traced/build.h"
#include "ablate/traced/trace.h"

namespace ablate {
namespace {

// Without a head, the logits are the vectors of an example's texts.
Shape shape_of_logits(const Architecture& model, int64_t rows) {
  if (model.task().has_head) return {rows, model.outputs()};
  return {rows, model.task().sequences(), model.config.width};
}

// In the place of each item without a label stands a copy of one that has, which takes no gradient. So the function
// meets no row that it would not meet in PyTorch.
std::map<std::string, Tensor> inputs_without_padding(const Network& network, const Tensor& logits) {
  const Architecture& model = network.model();
  const Batch& batch = network.batch();
  std::map<std::string, Tensor> inputs;
  inputs["logits"] = reshape(logits, shape_of_logits(model, logits.dim(0)));
  inputs["labels"] = has_values(model.task()) ? batch.values : maximum(batch.labels, 0);
  if (model.task().has_head) inputs["hidden"] = to_f32(network.hidden());
  const Tensor has_label = at_least(batch.labels, 0);
  const Tensor first = reshape(argmax(convert(has_label, DType::kF32)), {1});
  for (auto& [name, x] : inputs) x = select(broadcast(has_label, x.shape(), {0}), x, stop_gradient(take(x, first)));
  return inputs;
}

// The sum over the items that have a label.
Tensor total_of_own_loss(const TracedGraph& graph, const Network& network, const Tensor& logits) {
  const Tensor has_label = at_least(network.batch().labels, 0);
  std::map<std::string, Tensor> inputs = inputs_without_padding(network, logits);
  const Tensor given = traced_loss(graph, inputs);
  if (given.rank() > 0) return sum(select(has_label, mean(reshape(given, {has_label.dim(0), -1})), 0));
  // A mean has counted the copies too. It is asked for their loss on two rows, since an axis of 1 may be squeezed away.
  const Tensor is_copy = convert(less(network.batch().labels, 0), DType::kF32);
  const Tensor copies = broadcast_to(argmax(is_copy), {2});
  for (auto& [name, x] : inputs) x = take(x, copies);
  return given * static_cast<double>(has_label.dim(0)) - stop_gradient(traced_loss(graph, inputs)) * sum(is_copy);
}

}  // namespace

void OwnLosses::describe(Fields& fields) {
  const size_t first = fields.all().size();
  const auto add = [&](const char* key, OwnLoss& own, const char* doc, const char* role) {
    fields.add(key, choice_field(key, own.function), doc).methods = [&own, role] {
      if (own.function.empty()) return std::string();
      return strf("The training loss {} the function {}; the validation and test losses are the task's own.", role,
                  own.function.name);
    };
  };
  add("train.loss", loss, "a [PyTorch function](training.md#your-own-loss) in place of the task's training loss", "is");
  add("train.extra_loss", extra, "one that is added to the training loss", "also has");
  // A run is keyed by their graphs.
  fields.exclude_from_hash(first);
}

std::string OwnLosses::digest() const {
  return (loss.graph ? "loss " + loss.graph->digest() : "") + (extra.graph ? "extra " + extra.graph->digest() : "");
}

Tensor OwnLosses::training_loss(const Task& task, const Network& network, const Tensor& logits,
                                const Tensor& scale) const {
  const auto own = [&](const TracedGraph& graph) {
    const OpLabel named("loss");
    return total_of_own_loss(graph, network, logits) * scale;
  };
  const Tensor main = loss.graph ? own(*loss.graph) : ablate::training_loss(task, network, logits, scale);
  return extra.graph ? main + own(*extra.graph) : main;
}

std::vector<TraceInput> loss_inputs(const Architecture& model) {
  const std::unique_ptr<Network> network = make_network(model, {1, model.task_spec.max_length});
  network->logits();
  std::vector<TraceInput> inputs(2);
  inputs[0].name = "logits";
  inputs[0].shape = shape_of_logits(model, kFreeBatch);
  inputs[1].name = "labels";
  inputs[1].shape = {kFreeBatch};
  if (has_values(model.task())) {
    inputs[1].shape.push_back(model.label_width());
  } else {
    inputs[1].holds = TraceInput::Holds::kLabels;
    inputs[1].classes = model.config.head.one_logit ? 2 : model.outputs();
  }
  if (model.task().has_head)
    inputs.push_back({"hidden", {kFreeBatch, network->hidden().dim(1)}, TraceInput::Holds::kNumbers, true});
  return inputs;
}

Tensor traced_loss(const TracedGraph& graph, const std::map<std::string, Tensor>& inputs) {
  TracedHost host;
  host.training = true;
  host.random_bits = [&](const DrawSite& /*site*/) -> Tensor {
    reject_at(graph.where(),
              "the loss {} draws random numbers, which would depend on the batch's layout; draw them in a block",
              graph.title());
  };
  host.parameter = [&](const TracedParameter& parameter) -> Tensor {
    reject_at(graph.where(),
              "the loss {} has the parameter '{}', and only a model's blocks are trained; make it a constant",
              graph.title(), parameter.name);
  };
  return build_traced(graph, inputs, host);
}

}  // namespace ablate
