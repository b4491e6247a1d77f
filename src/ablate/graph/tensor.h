#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ablate/graph/shape.h"

namespace ablate {

class Op;

// The gradient for each input, given that of the output; an empty tensor where there is none. A rule must use only
// its arguments, since recomputation calls it on a copy of the graph.
using GradientRule = std::function<Tensors(const Tensors& inputs, const Tensor& output, const Tensor& gradient)>;

struct TensorType {
  DType dtype;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

// An op, applied to inputs.
struct Node {
  std::shared_ptr<const Op> op;
  Tensors inputs;
  TensorType type;
  std::vector<TensorType> results;  // in place of `type`, if the op is a TupleOp

  // Filled in by Tensor.
  std::string label;
  uint64_t serial = 0;

  // Releases the inputs in a loop: a deep model would overflow the stack if each destructor called the next.
  static void release(Node* node);
};

// Names the ops made on this thread while it lives, for profiles and compiler messages.
class OpLabel {
 public:
  explicit OpLabel(std::string label);
  OpLabel(const OpLabel&) = delete;
  OpLabel& operator=(const OpLabel&) = delete;
  ~OpLabel();

 private:
  std::string outer_;
};

// Every later node has at least this serial.
uint64_t next_serial();

// What `outputs` are computed from, inputs before their users. `expand` says whether to look behind a tensor.
Tensors topological_order(const Tensors& outputs, const std::function<bool(const Tensor&)>& expand = {});

// As topological_order, without the tensors that only a custom gradient's rule would read.
Tensors needed_ops(const Tensors& outputs);

// The same op on other inputs of the same types.
Tensor with_inputs(const Tensor& original, Tensors inputs);

}  // namespace ablate
