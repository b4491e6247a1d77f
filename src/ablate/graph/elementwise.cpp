// The ops that work element by element, and the leaves of a graph.

#include <algorithm>

#include "ablate/base/error.h"
#include "ablate/graph/ops.h"

namespace ablate {
namespace {

Tensor unary(Op op, const char* name, const Tensor& x) {
  if (!is_float(x.dtype())) fail("{}: needs floating point, not {}", name, x.describe());
  return Tensor({op, x.dtype(), x.shape(), {x}});
}

Shape common_shape(const char* name, const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = shape[shape.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size) {
      fail("{}: shapes {} and {} do not broadcast", name, shape_text(a), shape_text(b));
    }
  }
  return shape;
}

// Both operands as tensors of one type and shape.
Tensors align(const char* name, const Operand& a, const Operand& b, const Shape& at_least = {}) {
  if (!a.tensor && !b.tensor) fail("{}: one operand must be a tensor", name);
  const Tensor x = a.tensor ? a.tensor : constant(a.number, b.tensor.dtype());
  const Tensor y = b.tensor ? b.tensor : constant(b.number, a.tensor.dtype());
  if (x.dtype() != y.dtype()) fail("{}: {} and {} differ in type", name, x.describe(), y.describe());
  const Shape shape = common_shape(name, common_shape(name, x.shape(), y.shape()), at_least);
  return {broadcast_to(x, shape), broadcast_to(y, shape)};
}

Tensor binary(Op op, const char* name, const Operand& a, const Operand& b) {
  const Tensors both = align(name, a, b);
  return Tensor({op, both[0].dtype(), both[0].shape(), both});
}

Tensor compare(const char* direction, const Operand& a, const Operand& b) {
  const Tensors both = align("compare", a, b);
  return Tensor(
      {.op = Op::kCompare, .dtype = DType::kBool, .shape = both[0].shape(), .inputs = both, .text = direction});
}

template <class Element>
Tensor literal_of(DType dtype, std::span<const Element> values) {
  return Tensor({.op = Op::kLiteral,
                 .dtype = dtype,
                 .shape = {std::ssize(values)},
                 .text = std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes())});
}

}  // namespace

Tensor input(std::string name, DType dtype, Shape shape, int64_t split_axis) {
  return Tensor(
      {.op = Op::kInput, .dtype = dtype, .shape = std::move(shape), .numbers = {split_axis}, .text = std::move(name)});
}

bool is_input(const Tensor& x) { return x->op == Op::kInput; }
const std::string& input_name(const Tensor& x) { return x->text; }
int64_t input_split_axis(const Tensor& x) { return x->numbers[0]; }

Tensor constant(double value, DType dtype, Shape shape) {
  return Tensor({.op = Op::kConstant, .dtype = dtype, .shape = std::move(shape), .scalar = value});
}

Tensor literal(std::span<const float> values) { return literal_of(DType::kF32, values); }
Tensor literal(std::span<const int32_t> values) { return literal_of(DType::kI32, values); }

Tensor iota(DType dtype, Shape shape, int64_t axis) {
  if (axis < 0) axis += std::ssize(shape);
  return Tensor({Op::kIota, dtype, std::move(shape), {}, {axis}});
}

Tensor zeros_like(const Tensor& x) { return constant(0, x.dtype(), x.shape()); }

Tensor operator-(const Tensor& x) { return Tensor({Op::kNegate, x.dtype(), x.shape(), {x}}); }
Tensor abs(const Tensor& x) { return Tensor({Op::kAbs, x.dtype(), x.shape(), {x}}); }
Tensor exp(const Tensor& x) { return unary(Op::kExp, "exp", x); }
Tensor log(const Tensor& x) { return unary(Op::kLog, "log", x); }
Tensor log1p(const Tensor& x) { return unary(Op::kLog1p, "log1p", x); }
Tensor sqrt(const Tensor& x) { return unary(Op::kSqrt, "sqrt", x); }
Tensor rsqrt(const Tensor& x) { return unary(Op::kRsqrt, "rsqrt", x); }
Tensor tanh(const Tensor& x) { return unary(Op::kTanh, "tanh", x); }
Tensor sigmoid(const Tensor& x) { return unary(Op::kLogistic, "sigmoid", x); }
Tensor erf(const Tensor& x) { return unary(Op::kErf, "erf", x); }
Tensor sin(const Tensor& x) { return unary(Op::kSin, "sin", x); }
Tensor cos(const Tensor& x) { return unary(Op::kCos, "cos", x); }

Tensor operator+(const Operand& a, const Operand& b) { return binary(Op::kAdd, "add", a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return binary(Op::kSubtract, "subtract", a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return binary(Op::kMultiply, "multiply", a, b); }
Tensor operator/(const Operand& a, const Operand& b) { return binary(Op::kDivide, "divide", a, b); }
Tensor operator&(const Operand& a, const Operand& b) { return binary(Op::kAnd, "and", a, b); }
Tensor operator|(const Operand& a, const Operand& b) { return binary(Op::kOr, "or", a, b); }
Tensor operator^(const Operand& a, const Operand& b) { return binary(Op::kXor, "xor", a, b); }
Tensor operator>>(const Operand& a, const Operand& b) { return binary(Op::kShiftRight, "shift", a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return binary(Op::kMaximum, "maximum", a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return binary(Op::kMinimum, "minimum", a, b); }
Tensor equal(const Operand& a, const Operand& b) { return compare("EQ", a, b); }
Tensor less(const Operand& a, const Operand& b) { return compare("LT", a, b); }
Tensor greater(const Operand& a, const Operand& b) { return compare("GT", a, b); }
Tensor at_least(const Operand& a, const Operand& b) { return compare("GE", a, b); }

Tensor select(const Tensor& condition, const Operand& a, const Operand& b) {
  if (condition.dtype() != DType::kBool) fail("select: the condition is {}, not boolean", condition.describe());
  const Tensors both = align("select", a, b, condition.shape());
  const Shape& shape = both[0].shape();
  return Tensor({Op::kSelect, both[0].dtype(), shape, {broadcast_to(condition, shape), both[0], both[1]}});
}

Tensor convert(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : Tensor({Op::kConvert, dtype, x.shape(), {x}});
}

}  // namespace ablate
