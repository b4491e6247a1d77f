// The ops that work element by element, on inputs of one shape.

#include <numbers>

#include "ablate/graph/elementary.h"
#include "ablate/graph/inspect.h"
#include "ablate/graph/printer.h"

namespace ablate {
namespace {

struct ElementwiseOp : TensorOp {
  Tensor batch(const Tensor& y, const Batcher& batcher) const final { return batcher.on_stacks(y); }
  double flops(const Tensor&) const final { return 0; }
};

using In = const Tensor&;

struct UnaryOp final : ElementwiseOp {
  using Derivative = Tensor (*)(In x, In y, In g);

  UnaryOp(const char* its_hlo, Derivative its_derivative) : hlo(its_hlo), derivative(its_derivative) {}

  const char* name() const override { return hlo; }
  TensorType type(const Tensors& in) const override { return in[0].type(); }
  std::string print(const Tensor& y, Printer& printer) const override { return printer.emit(hlo, y, y->inputs); }
  Tensors gradient(const Tensor& y, const Tensor& g) const override { return {derivative(y->inputs[0], y, g)}; }

  const char* hlo;
  Derivative derivative;
};

struct BinaryOp final : ElementwiseOp {
  using Derivative = Tensors (*)(In a, In b, In y, In g);

  BinaryOp(const char* its_hlo, Derivative its_derivative) : hlo(its_hlo), derivative(its_derivative) {}

  const char* name() const override { return hlo; }
  TensorType type(const Tensors& in) const override { return in[0].type(); }
  std::string print(const Tensor& y, Printer& printer) const override { return printer.emit(hlo, y, y->inputs); }
  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    return derivative(y->inputs[0], y->inputs[1], y, g);
  }

  const char* hlo;
  Derivative derivative;
};

// Gives `g` to the first of two where `first` is true, and elsewhere to the second.
Tensors either(In first, In g) { return {select(first, g, 0), select(first, 0, g)}; }

Tensors of_integers(In, In, In, In) { return {}; }

struct CompareOp final : ElementwiseOp {
  CompareOp(const char* its_direction, std::string its_order) : direction(its_direction), order(std::move(its_order)) {}

  const char* name() const override { return "compare"; }
  TensorType type(const Tensors& in) const override { return {DType::kBool, in[0].shape()}; }
  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("compare", y, y->inputs,
                        strf("comparison_direction = #stablehlo<comparison_direction {}>{}", direction,
                             order.empty() ? "" : strf(", compare_type = #stablehlo<comparison_type {}>", order)));
  }
  Tensors gradient(const Tensor&, const Tensor&) const override { return {}; }

  const char* direction;
  std::string order;  // empty for that of the type
};

struct SelectOp final : ElementwiseOp {
  const char* name() const override { return "select"; }
  TensorType type(const Tensors& in) const override { return in[1].type(); }
  std::string print(const Tensor& y, Printer& printer) const override { return printer.emit("select", y, y->inputs); }
  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    const Tensors parts = either(y->inputs[0], g);
    return {{}, parts[0], parts[1]};
  }
};

struct ConvertOp final : ElementwiseOp {
  explicit ConvertOp(DType its_dtype) : dtype(its_dtype) {}

  const char* name() const override { return "convert"; }
  TensorType type(const Tensors& in) const override { return {dtype, in[0].shape()}; }
  std::string print(const Tensor& y, Printer& printer) const override { return printer.emit("convert", y, y->inputs); }
  Tensors gradient(const Tensor& y, const Tensor& g) const override { return {convert(g, y->inputs[0].dtype())}; }

  DType dtype;
};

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

// `name` is ours, for messages, and `hlo` is StableHLO's.
Tensor of_floats(const char* name, const char* hlo, In x, UnaryOp::Derivative derivative) {
  if (!is_float(x.dtype())) fail("{}: needs floating point, not {}", name, x.describe());
  return make_op<UnaryOp>({x}, hlo, derivative);
}

Tensor binary(const char* hlo, const Operand& a, const Operand& b, BinaryOp::Derivative derivative) {
  return make_op<BinaryOp>(align(hlo, a, b), hlo, derivative);
}

Tensor compare(const char* direction, const Operand& a, const Operand& b) {
  return make_op<CompareOp>(align("compare", a, b), direction, "");
}

Tensor compare_signed(const char* direction, const Operand& a, const Operand& b) {
  const Tensors both = align("compare", a, b);
  return make_op<CompareOp>(both, direction, both[0].dtype() == DType::kI32 ? "SIGNED" : "");
}

}  // namespace

Tensor operator-(const Tensor& x) {
  return make_op<UnaryOp>({x}, "negate", [](In, In, In g) { return -g; });
}
Tensor abs(const Tensor& x) {
  return make_op<UnaryOp>({x}, "abs", [](In a, In, In g) { return select(less(a, 0), -g, g); });
}
Tensor exp(const Tensor& x) {
  return of_floats("exp", "exponential", x, [](In, In y, In g) { return g * y; });
}
Tensor log(const Tensor& x) {
  return of_floats("log", "log", x, [](In a, In, In g) { return g / a; });
}
Tensor log1p(const Tensor& x) {
  return of_floats("log1p", "log_plus_one", x, [](In a, In, In g) { return g / (a + 1); });
}
Tensor sqrt(const Tensor& x) {
  return of_floats("sqrt", "sqrt", x, [](In, In y, In g) { return g * 0.5 / y; });
}
Tensor rsqrt(const Tensor& x) {
  return of_floats("rsqrt", "rsqrt", x, [](In a, In y, In g) { return g * -0.5 * y / a; });
}
Tensor tanh(const Tensor& x) {
  return of_floats("tanh", "tanh", x, [](In, In y, In g) { return g * (1 - y * y); });
}
Tensor sigmoid(const Tensor& x) {
  return of_floats("sigmoid", "logistic", x, [](In, In y, In g) { return g * y * (1 - y); });
}
Tensor erf(const Tensor& x) {
  return of_floats("erf", "chlo.erf", x,
                   [](In a, In, In g) { return g * (2 * std::numbers::inv_sqrtpi) * exp(-(a * a)); });
}
Tensor sin(const Tensor& x) {
  return of_floats("sin", "sine", x, [](In a, In, In g) { return g * cos(a); });
}
Tensor cos(const Tensor& x) {
  return of_floats("cos", "cosine", x, [](In a, In, In g) { return -(g * sin(a)); });
}
Tensor floor(const Tensor& x) {
  return of_floats("floor", "floor", x, [](In, In, In) { return Tensor(); });
}
Tensor round_to_even(const Tensor& x) {
  return of_floats("round", "round_nearest_even", x, [](In, In, In) { return Tensor(); });
}
Tensor expm1(const Tensor& x) {
  return of_floats("expm1", "exponential_minus_one", x, [](In, In y, In g) { return g * (y + 1); });
}

Tensor atan2(const Operand& y, const Operand& x) {
  return binary("atan2", y, x, [](In rise, In run, In, In g) {
    const Tensor squares = rise * rise + run * run;
    const Tensor scaled = select(equal(squares, 0), 0, g / squares);
    return Tensors{scaled * run, -(scaled * rise)};
  });
}
Tensor pow(const Operand& base, const Operand& exponent) {
  return binary("power", base, exponent, [](In a, In b, In y, In g) {
    return Tensors{select(equal(b, 0), 0, g * b * pow(a, b - 1)),
                   select(equal(a, 0) & at_least(b, 0), 0, g * y * log(a))};
  });
}

Tensor operator+(const Operand& a, const Operand& b) {
  return binary("add", a, b, [](In, In, In, In g) { return Tensors{g, g}; });
}
Tensor operator-(const Operand& a, const Operand& b) {
  return binary("subtract", a, b, [](In, In, In, In g) { return Tensors{g, -g}; });
}
Tensor operator*(const Operand& a, const Operand& b) {
  return binary("multiply", a, b, [](In left, In right, In, In g) { return Tensors{g * right, g * left}; });
}
Tensor operator/(const Operand& a, const Operand& b) {
  return binary("divide", a, b, [](In, In right, In y, In g) { return Tensors{g / right, -(g * y / right)}; });
}
Tensor maximum(const Operand& a, const Operand& b) {
  return binary("maximum", a, b, [](In left, In right, In, In g) { return either(greater(left, right), g); });
}
Tensor minimum(const Operand& a, const Operand& b) {
  return binary("minimum", a, b, [](In left, In right, In, In g) { return either(less(left, right), g); });
}
Tensor operator&(const Operand& a, const Operand& b) { return binary("and", a, b, of_integers); }
Tensor operator|(const Operand& a, const Operand& b) { return binary("or", a, b, of_integers); }
Tensor operator^(const Operand& a, const Operand& b) { return binary("xor", a, b, of_integers); }
Tensor operator>>(const Operand& a, const Operand& b) { return binary("shift_right_logical", a, b, of_integers); }

bool is_square(const Tensor& x) { return op_name(x) == "multiply" && &x->inputs[0].node() == &x->inputs[1].node(); }

Tensor equal(const Operand& a, const Operand& b) { return compare("EQ", a, b); }
Tensor less(const Operand& a, const Operand& b) { return compare("LT", a, b); }
Tensor greater(const Operand& a, const Operand& b) { return compare("GT", a, b); }
Tensor at_least(const Operand& a, const Operand& b) { return compare("GE", a, b); }

Tensor signed_less(const Operand& a, const Operand& b) { return compare_signed("LT", a, b); }
Tensor signed_at_least(const Operand& a, const Operand& b) { return compare_signed("GE", a, b); }

Tensor less_in_total_order(const Tensor& a, const Tensor& b) {
  return make_op<CompareOp>(align("compare", a, b), "LT", is_float(a.dtype()) ? "TOTALORDER" : "");
}

Tensor greater_in_total_order(const Tensor& a, const Tensor& b) {
  return make_op<CompareOp>(align("compare", a, b), "GT", is_float(a.dtype()) ? "TOTALORDER" : "");
}

Tensor select(const Tensor& condition, const Operand& a, const Operand& b) {
  if (condition.dtype() != DType::kBool) fail("select: the condition is {}, not boolean", condition.describe());
  const Tensors both = align("select", a, b, condition.shape());
  return make_op<SelectOp>({broadcast_to(condition, both[0].shape()), both[0], both[1]});
}

Tensor convert(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : make_op<ConvertOp>({x}, dtype); }

}  // namespace ablate
