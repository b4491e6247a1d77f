#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

// The tensor from which ablate's own models are built, and the ops on it that a program can rely on. Gradients follow
// by themselves. A negative axis counts from the end. An op throws std::runtime_error for shapes or types that do not
// fit. See docs/extending.md.
namespace ablate {

enum class DType : uint8_t { kBool, kU8, kI32, kU32, kBF16, kF16, kF32, kF64 };

using Shape = std::vector<int64_t>;
using Axes = std::vector<int64_t>;

struct Node;
struct TensorType;

// A value in a graph that is yet to be compiled. Cheap to copy; the graph lives as long as its tensors.
class Tensor {
 public:
  Tensor() = default;

  explicit operator bool() const { return node_ != nullptr; }
  DType dtype() const;
  const Shape& shape() const;
  int64_t rank() const { return static_cast<int64_t>(shape().size()); }
  int64_t dim(int64_t axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }
  std::string describe() const;  // f32[2, 3]

  // For ablate's own code.
  explicit Tensor(Node node);
  const Node& node() const { return *node_; }
  const Node* operator->() const { return node_.get(); }
  const TensorType& type() const;

 private:
  friend struct Node;
  std::shared_ptr<Node> node_;
};

using Tensors = std::vector<Tensor>;

Tensor constant(double value, DType dtype, Shape shape = {});
Tensor iota(DType dtype, Shape shape, int64_t axis);
Tensor zeros_like(const Tensor& x);

Tensor operator-(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor relu(const Tensor& x);
Tensor gelu(const Tensor& x);
Tensor gelu_tanh(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor softplus(const Tensor& x);

// One side of a binary op: a tensor, or a number that takes the other side's type.
struct Operand {
  Operand(Tensor value) : tensor(std::move(value)) {}  // NOLINT(*-explicit-constructor)
  Operand(double value) : number(value) {}             // NOLINT(*-explicit-constructor)

  Tensor tensor;
  double number = 0;
};

// These broadcast as NumPy does. A comparison gives kBool.
Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
Tensor operator&(const Operand& a, const Operand& b);
Tensor operator|(const Operand& a, const Operand& b);
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor equal(const Operand& a, const Operand& b);
Tensor less(const Operand& a, const Operand& b);
Tensor greater(const Operand& a, const Operand& b);
Tensor at_least(const Operand& a, const Operand& b);
Tensor select(const Tensor& condition, const Operand& a, const Operand& b);
Tensor convert(const Tensor& x, DType dtype);
// At least float32: statistics and losses are not computed in bf16.
Tensor to_f32(const Tensor& x);

Tensor broadcast_to(const Tensor& x, const Shape& shape);
Tensor reshape(const Tensor& x, Shape shape);  // one size may be -1
Tensor unsqueeze(const Tensor& x, int64_t axis);
Tensor transpose(const Tensor& x, Axes permutation);
Tensor slice(const Tensor& x, int64_t axis, int64_t begin, int64_t end);
Tensor pad(const Tensor& x, int64_t axis, int64_t before, int64_t after);
Tensor concat(const Tensors& parts, int64_t axis);
// These start at an i32 that the program computes, moved so that the part lies inside `x`.
Tensor dynamic_slice(const Tensor& x, int64_t axis, const Tensor& start, int64_t size);
Tensor dynamic_update(const Tensor& x, int64_t axis, const Tensor& start, const Tensor& part);

// The axes go.
Tensor sum(const Tensor& x, Axes axes);
Tensor sum(const Tensor& x);
Tensor max(const Tensor& x, Axes axes);
// 16-bit floats are added in float32.
Tensor cumsum(const Tensor& x, int64_t axis);

// These work along the last axis.
Tensor mean(const Tensor& x);
Tensor argmax(const Tensor& x);
Tensor softmax(const Tensor& x);
// Over the allowed entries. A row with none is uniform, not NaN.
Tensor masked_softmax(const Tensor& x, const Tensor& allowed);
Tensor log_sum_exp(const Tensor& x);
Tensor log_softmax(const Tensor& x);
// One loss a row, and 0 where the label is negative.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels);

struct Sorted {
  Tensor values;
  Tensor indices;  // i32
};

// The `k` greatest, in descending order. Equal values keep their order.
Sorted top_k(const Tensor& x, int64_t k, int64_t axis = -1);

enum class Transposed : uint8_t { kNeither, kLeft, kRight, kBoth };

// Products of the last two axes; the axes before them must agree. float32 runs at full precision on all hardware.
Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed = Transposed::kNeither);

// Rows of `table`, for a vector of indices within it.
Tensor take(const Tensor& table, const Tensor& indices);
// As torch.gather: for axis 1, result[i][j] = x[i][indices[i][j]]. An index outside the axis gives 0.
Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices);
Tensor stop_gradient(const Tensor& x);

struct Scanned {
  Tensors carry;
  Tensors outputs;
};

// Gives the next carry, in the types that it took, and this step's outputs.
using ScanStep = std::function<Scanned(const Tensors& carry, const Tensors& inputs)>;

// As jax.lax.scan: runs `step` along the first axis of `inputs`, and gives the last carry and the outputs stacked on a
// new first axis. `step` is called once, and may use any tensor from outside. The gradient keeps each step's carry,
// and computes the step again.
Scanned scan(const Tensors& carry, const Tensors& inputs, const ScanStep& step);

}  // namespace ablate
