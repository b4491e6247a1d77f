#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ablate/graph/shape.h"

namespace ablate {

// clang-format off
enum class Op : uint8_t {
  kInput, kArgument, kConstant, kLiteral, kIota,
  // Element by element, on inputs of one shape.
  kNegate, kAbs, kExp, kLog, kLog1p, kSqrt, kRsqrt, kTanh, kLogistic, kErf, kSin, kCos,
  kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kAnd, kOr, kXor, kShiftRight,
  kCompare, kSelect, kConvert,
  kBroadcast, kReshape, kTranspose, kSlice, kPad, kConcat, kDynamicSlice, kDynamicUpdate,
  kSum, kMax, kMatmul, kConvolve, kTake, kScatterAdd,
  // These have the value of their first input.
  kStopGradient, kCustomGradient, kConstrain,
  // These have several results, which kResult picks from.
  kBarrier, kCustomCall, kKernel, kLoop, kOnEachDevice, kResult,
};
// clang-format on

struct Node;

// A value in a graph that is yet to be compiled. Cheap to copy; the graph lives as long as its tensors.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(Node node);

  explicit operator bool() const { return node_ != nullptr; }
  const Node& node() const { return *node_; }
  const Node* operator->() const { return node_.get(); }

  DType dtype() const;
  const Shape& shape() const;
  int64_t rank() const { return static_cast<int64_t>(shape().size()); }
  int64_t dim(int64_t axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }
  std::string describe() const;  // f32[2, 3]

 private:
  friend struct Node;
  std::shared_ptr<Node> node_;
};

using Tensors = std::vector<Tensor>;

// The gradient for each input, given that of the output; an empty tensor where there is none. A rule must use only
// its arguments, since recomputation calls it on a copy of the graph.
using GradientRule = std::function<Tensors(const Tensors& inputs, const Tensor& output, const Tensor& gradient)>;

// A graph inside an op. It reads nothing but its arguments, one for each of the op's inputs.
struct Region {
  Tensors arguments;
  Tensors results;
};

struct Node {
  Op op;
  DType dtype;
  Shape shape;
  Tensors inputs;
  // Axes, a permutation, {axis, offset} for a slice or pad, a matmul's transposes, a split axis, a count of turns or
  // devices, or a kernel's words.
  std::vector<int64_t> numbers;
  double scalar = 0;  // a constant's value, or a kernel's FLOPs
  // An input's or kernel's name, a literal's bytes, a comparison's direction or a custom call's attributes.
  std::string text;
  Tensors results;  // stand-ins that give the types of an op with several results
  GradientRule rule;
  std::shared_ptr<const Region> region;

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

// Makes an op that has several results, and gives them.
Tensors results_of(Node node);

// The same op on other inputs.
Tensor with_inputs(const Tensor& original, Tensors inputs);

}  // namespace ablate
