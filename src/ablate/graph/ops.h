#pragma once

#include <span>

#include "ablate/graph/tensor.h"

// The primitive ops, whose rules are in ops/. Binary ops broadcast as NumPy does, and a negative axis counts from the
// end.
namespace ablate {

// An argument of the program, bound by name when it runs. `split_axis` spreads it over the devices.
Tensor input(std::string name, DType dtype, Shape shape, int64_t split_axis = kReplicated);
bool is_input(const Tensor& x);
const std::string& input_name(const Tensor& x);
int64_t input_split_axis(const Tensor& x);
Tensor constant(double value, DType dtype, Shape shape = {});
Tensor literal(std::span<const float> values);
Tensor literal(std::span<const int32_t> values);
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

// One side of a binary op: a tensor, or a number that takes the other side's type.
struct Operand {
  Operand(Tensor value) : tensor(std::move(value)) {}  // NOLINT(*-explicit-constructor)
  Operand(double value) : number(value) {}             // NOLINT(*-explicit-constructor)

  Tensor tensor;
  double number = 0;
};

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
Tensor operator&(const Operand& a, const Operand& b);
Tensor operator|(const Operand& a, const Operand& b);
Tensor operator^(const Operand& a, const Operand& b);
Tensor operator>>(const Operand& a, const Operand& b);
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor equal(const Operand& a, const Operand& b);
Tensor less(const Operand& a, const Operand& b);
Tensor greater(const Operand& a, const Operand& b);
Tensor at_least(const Operand& a, const Operand& b);
// IEEE 754's, in which -0 is less than 0, and a NaN lies beyond the infinity of its sign.
Tensor less_in_total_order(const Tensor& a, const Tensor& b);
Tensor greater_in_total_order(const Tensor& a, const Tensor& b);
Tensor select(const Tensor& condition, const Operand& a, const Operand& b);
Tensor convert(const Tensor& x, DType dtype);

// Axis i of `x` becomes axis `axes[i]` of the result.
Tensor broadcast(const Tensor& x, Shape shape, Axes axes);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
Tensor reshape(const Tensor& x, Shape shape);  // one size may be -1
Tensor unsqueeze(const Tensor& x, int64_t axis);
Tensor transpose(const Tensor& x, Axes permutation);
Tensor flip(const Tensor& x, Axes axes);
Tensor slice(const Tensor& x, int64_t axis, int64_t begin, int64_t end);
Tensor pad(const Tensor& x, int64_t axis, int64_t before, int64_t after);
Tensor concat(const Tensors& parts, int64_t axis);
// These start at an i32 that the program computes, moved so that the part lies inside `x`.
Tensor dynamic_slice(const Tensor& x, int64_t axis, const Tensor& start, int64_t size);
Tensor dynamic_update(const Tensor& x, int64_t axis, const Tensor& start, const Tensor& part);

Tensor sum(const Tensor& x, Axes axes);
Tensor sum(const Tensor& x);
Tensor max(const Tensor& x, Axes axes);
// 16-bit floats are added in float32.
Tensor cumsum(const Tensor& x, int64_t axis);

enum class SortOrder : uint8_t { kAscending, kDescending };

struct Sorted {
  Tensor values;
  Tensor indices;  // i32
};

// As in PyTorch, NaN is the greatest. Equal values keep their order.
Tensor argsort(const Tensor& x, int64_t axis, SortOrder order = SortOrder::kAscending);
Sorted sort(const Tensor& x, int64_t axis, SortOrder order = SortOrder::kAscending);
// The `k` greatest, in descending order.
Sorted top_k(const Tensor& x, int64_t k, int64_t axis = -1);

enum class Transposed : uint8_t { kNeither, kLeft, kRight, kBoth };
inline bool transposes_left(Transposed which) { return which == Transposed::kLeft || which == Transposed::kBoth; }
inline bool transposes_right(Transposed which) { return which == Transposed::kRight || which == Transposed::kBoth; }

// Products of the last two axes; the axes before them must agree. float32 runs at full precision on all hardware.
Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed = Transposed::kNeither);
Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed, DType result);

// Rows of `table`, for a vector of indices within it.
Tensor take(const Tensor& table, const Tensor& indices);
// A table of `count` rows, in which row indices[i] has rows[i] added to it.
Tensor scatter_add(const Tensor& rows, const Tensor& indices, int64_t count);
// As torch.gather: for axis 1, result[i][j] = x[i][indices[i][j]]. An index outside the axis gives 0.
Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices);
// As torch.scatter_add into zeros that are `size` long on the axis. A value whose index is outside it is dropped.
Tensor scatter_add(const Tensor& values, int64_t axis, const Tensor& indices, int64_t size);

Tensor stop_gradient(const Tensor& x);
// Has `value`, which was computed from `inputs`, but is differentiated by `rule`.
Tensor with_gradient(const Tensor& value, const Tensors& inputs, GradientRule rule);
// Tells the partitioner how `x` is spread over the devices.
Tensor constrain(const Tensor& x, int64_t split_axis);
// The same values, which the compiler may not move or merge work across.
Tensors barrier(const Tensors& values);
// A call into the plugin. `results` give the types, and `attributes` are StableHLO text.
Tensors custom_call(const Tensors& inputs, const Tensors& results, std::string attributes);

// A kernel's words. `vectorize` sets the first two: how many times it runs, and a bit for each input that is a stack.
enum KernelWord : uint8_t { kKernelMembers, kKernelStacked, kKernelSettings };
// The name under which the CPU plugin knows all of our kernels.
constexpr const char* kKernelTarget = "ablate_kernel";
// A call of one of the kernels in kernels/, for one CPU device. It has no gradient.
Tensors kernel_call(std::string name, const Tensors& inputs, const Tensors& results, std::span<const int64_t> settings,
                    double flops = 0);

}  // namespace ablate
