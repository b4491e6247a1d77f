#pragma once

#include "ablate/model/scope.h"

namespace ablate {

// The one Transformer, as a graph over a batch. `logits` is all of it; the stages let a sweep start part-way.
// The state between stages is float32 [tokens, width]. Where the head reads only some tokens (Batch::output_indices),
// the last layer keeps just those after its attention, and its hooks and result have a row for each of them.
class Transformer {
 public:
  // `model` must outlive this.
  Transformer(const Architecture& model, const BatchShape& shape, ForwardOptions options = {});

  const Architecture& model() const { return context_.model; }
  const ForwardOptions& options() const { return context_.options; }
  const Batch& batch() const { return context_.batch; }

  Tensor embed();
  // A layer's first half: its heads' outputs for every token. Empty when it has no heads.
  Tensor heads(const Layer& layer, const Tensor& x);
  // Its second half, from its input and its heads' outputs.
  Tensor finish_layer(const Layer& layer, const Tensor& x, const Tensor& heads);
  bool narrows(const Layer& layer) const;
  // Float32 [items, outputs], from the last layer's result.
  Tensor read_out(const Tensor& x);
  // The mean, first or last state of each example, for a state of every token.
  Tensor pool(const Tensor& x, Pooling pooling) const;

  // A ResNet has only this: its backbone stands in the place of the stages.
  Tensor logits();
  // What the last call of `logits` or `read_out` made them from.
  const OutputLayer& output() const { return context_.output; }
  const std::vector<std::pair<Tensor, Tensor>>& statistics() const { return context_.statistics; }

  // Those that `output` depends on, by name, each with its input.
  std::vector<std::pair<Parameter, Tensor>> parameters_of(const Tensor& output) const;

 private:
  ForwardContext context_;
};

}  // namespace ablate
