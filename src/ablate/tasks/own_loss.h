#pragma once

#include <map>
#include <optional>

#include "ablate/nn/blocks/config.h"
#include "ablate/traced/traced_graph.h"

// Losses that the user writes in PyTorch: train.loss and train.extra_loss.
namespace ablate {

class Network;
class Task;
struct Architecture;
struct TraceInput;

struct OwnLoss {
  BlockChoice function;
  std::optional<TracedGraph> graph;  // once it is traced
};

struct OwnLosses {
  OwnLoss loss;   // in place of the task's
  OwnLoss extra;  // added to it

  void describe(Fields& fields);
  // Of their graphs; empty if there are none.
  std::string digest() const;
  // As Task::training_loss, which it is if there are none.
  Tensor training_loss(const Task& task, const Network& network, const Tensor& logits, const Tensor& scale) const;
};

// What a loss is given for this model, with a row for each item.
std::vector<TraceInput> loss_inputs(const Architecture& model);

// What the function gives for inputs of those names.
Tensor traced_loss(const TracedGraph& graph, const std::map<std::string, Tensor>& inputs);

}  // namespace ablate
