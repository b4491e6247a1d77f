#pragma once

#include <algorithm>
#include <span>

#include "ablate/graph/tensor.h"

// The primitive ops, whose rules are in ops/. Those that other programs may use are declared in ablate/tensor.h.
namespace ablate {

// An argument of the program, bound by name when it runs. `split_axis` spreads it over the devices.
Tensor input(std::string name, DType dtype, Shape shape, int64_t split_axis = kReplicated);
bool is_input(const Tensor& x);
const std::string& input_name(const Tensor& x);
int64_t input_split_axis(const Tensor& x);
Tensor literal(std::span<const float> values);
Tensor literal(std::span<const int32_t> values);

Tensor operator^(const Operand& a, const Operand& b);
Tensor operator>>(const Operand& a, const Operand& b);
// IEEE 754's, in which -0 is less than 0, and a NaN lies beyond the infinity of its sign.
Tensor less_in_total_order(const Tensor& a, const Tensor& b);
Tensor greater_in_total_order(const Tensor& a, const Tensor& b);

// Axis i of `x` becomes axis `axes[i]` of the result.
Tensor broadcast(const Tensor& x, Shape shape, Axes axes);
Tensor flip(const Tensor& x, Axes axes);

enum class SortOrder : uint8_t { kAscending, kDescending };

// As in PyTorch, NaN is the greatest. Equal values keep their order.
Tensor argsort(const Tensor& x, int64_t axis, SortOrder order = SortOrder::kAscending);
Sorted sort(const Tensor& x, int64_t axis, SortOrder order = SortOrder::kAscending);

inline bool transposes_left(Transposed which) { return which == Transposed::kLeft || which == Transposed::kBoth; }
inline bool transposes_right(Transposed which) { return which == Transposed::kRight || which == Transposed::kBoth; }

// With a result of another type than the operands.
Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed, DType result);

// A table of `count` rows, in which row indices[i] has rows[i] added to it.
Tensor scatter_add(const Tensor& rows, const Tensor& indices, int64_t count);
// As torch.scatter_add into zeros that are `size` long on the axis. A value whose index is outside it is dropped.
Tensor scatter_add(const Tensor& values, int64_t axis, const Tensor& indices, int64_t size);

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
// The last bit stands for all later inputs too.
inline int64_t stacked_bit(size_t input) { return int64_t{1} << std::min<size_t>(input, 62); }
// The name under which the CPU plugin knows all of our kernels.
constexpr const char* kKernelTarget = "ablate_kernel";
// A call of one of the kernels in kernels/, for one CPU device. It has no gradient.
Tensors kernel_call(std::string name, const Tensors& inputs, const Tensors& results, std::span<const int64_t> settings,
                    double flops = 0);

}  // namespace ablate
