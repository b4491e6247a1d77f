#include <cmath>

#include "ablate/graph/elementary.h"
#include "ablate/graph/functions.h"
#include "ablate/traced/ops/call.h"
#include "ablate/traced/ops/shared.h"
#include "ablate/traced/ops/table.h"

namespace ablate {
namespace {

using UnaryRule = Tensor (*)(const Tensor&);
using BinaryRule = Tensor (*)(const Tensor&, const Tensor&);

Tensor negation(const Tensor& x) { return equal(x, 0); }
Tensor truncated(const Tensor& x) { return is_float(x.dtype()) ? select(less(x, 0), -floor(-x), floor(x)) : x; }

// The slope at 0 is infinite. Padding, which takes no gradient, must not make NaN of that.
Tensor square_root(const Tensor& x) {
  return with_gradient(sqrt(x), {x}, [](const Tensors&, const Tensor& y, const Tensor& g) {
    return Tensors{select(equal(g, 0), 0, g * 0.5 / y)};
  });
}

Tensor floor_quotient(const Tensor& a, const Tensor& b) {
  const Tensor quotient = is_float(a.dtype()) ? floor(a / b) : a / b;
  // Integers are divided towards 0, and a rounded quotient may be just beside a whole one.
  const Tensor rest = (a - quotient * b) * sign_of(b);
  return stop_gradient(
      select(signed_less(rest, 0), quotient - 1, select(signed_at_least(rest, abs(b)), quotient + 1, quotient)));
}

// Equal operands share the gradient.
Tensor greater_of(const Tensor& a, const Tensor& b) {
  if (!is_float(a.dtype())) return maximum(a, b);
  const Tensor y = maximum(a, b);
  const auto rule = [](const Tensors& in, const Tensor&, const Tensor& g) {
    const Tensor first = select(equal(in[0], in[1]), g * 0.5, select(greater(in[0], in[1]), g, 0));
    return Tensors{first, g - first};
  };
  return with_gradient(y, {broadcast_to(a, y.shape()), broadcast_to(b, y.shape())}, rule);
}

Tensor scaled_operand(const OpCall& call, const char* name) {
  const double alpha = call.number_or("alpha", 1);
  return alpha == 1 ? call.operand(name) : call.operand(name) * filled(alpha, call.dtype());
}

Tensor division(const OpCall& call) {
  const std::string rounding = call.text("rounding_mode");
  const Tensor a = call.operand("self");
  const Tensor b = call.operand("other");
  return rounding.empty() ? a / b : rounding == "floor" ? floor_quotient(a, b) : truncated(a / b);
}

Tensor exponentiation(const OpCall& call) {
  const bool is_whole = !is_float(call.dtype());
  const Tensor base = call.operand("self", DType::kF32);
  const Tensor y = call.is_tensor("exponent") ? pow(base, call.operand("exponent", DType::kF32))
                                              : power_of(base, call.number("exponent"));
  return is_whole ? round_to_even(y) : y;
}

// At a bound, the gradient still goes to the value.
Tensor clamping(const OpCall& call) {
  Tensor x = call.operand("self");
  if (call.has("min")) x = select(signed_less(x, call.operand("min")), call.operand("min"), x);
  return call.has("max") ? select(signed_less(call.operand("max"), x), call.operand("max"), x) : x;
}

Tensor scaled_softplus(const OpCall& call) {
  const Tensor x = call.operand("self");
  const double beta = call.number("beta");
  return select(greater(x * beta, call.number("threshold")), x, softplus(x * beta) / beta);
}

void add_functions(TracedOps& ops) {
  const std::map<std::string, UnaryRule> rules = {
      {"neg", [](const Tensor& x) { return -x; }},
      {"abs", magnitude},
      {"sign", sign_of},
      {"sgn", sign_of},
      {"reciprocal", [](const Tensor& x) { return 1 / x; }},
      {"exp", exp},
      {"expm1", expm1},
      {"log", log},
      {"log1p", log1p},
      {"sqrt", square_root},
      {"rsqrt", rsqrt},
      {"sin", sin},
      {"cos", cos},
      {"tanh", tanh},
      {"erf", erf},
      {"sigmoid", sigmoid},
      {"relu", relu},
      {"silu", silu},
      {"floor", [](const Tensor& x) { return is_float(x.dtype()) ? floor(x) : x; }},
      {"ceil", [](const Tensor& x) { return is_float(x.dtype()) ? -floor(-x) : x; }},
      {"round.default", [](const Tensor& x) { return is_float(x.dtype()) ? round_to_even(x) : x; }},
      {"trunc", truncated},
      {"bitwise_not", [](const Tensor& x) { return x.dtype() == DType::kBool ? negation(x) : -x - 1; }},
      {"convert", [](const Tensor& x) { return x; }},
      {"stop_gradient", stop_gradient},
  };
  for (const auto& [name, rule] : rules)
    ops.add_elementwise(name, [of = rule](const OpCall& call) { return of(call.operand("self")); });
  ops.add_elementwise("gelu", [](const OpCall& call) {
    return call.text("approximate") == "tanh" ? gelu_tanh(call.operand("self")) : gelu(call.operand("self"));
  });
  ops.add_elementwise("softplus", scaled_softplus);
  ops.add_elementwise("clamp", clamping);
}

void add_arithmetic(TracedOps& ops) {
  const std::map<std::string, BinaryRule> rules = {
      {"mul", [](const Tensor& a, const Tensor& b) { return a * b; }},
      {"floor_divide", floor_quotient},
      {"remainder", floor_remainder},
      {"fmod", [](const Tensor& a, const Tensor& b) { return a - truncated(a / b) * b; }},
      {"maximum", greater_of},
      {"minimum",
       [](const Tensor& a, const Tensor& b) { return is_float(a.dtype()) ? -greater_of(-a, -b) : minimum(a, b); }},
      {"atan2", [](const Tensor& a, const Tensor& b) { return atan2(a, b); }},
      {"logaddexp", log_add_exp},
      {"bitwise_and", [](const Tensor& a, const Tensor& b) { return a & b; }},
      {"bitwise_or", [](const Tensor& a, const Tensor& b) { return a | b; }},
      {"bitwise_xor", [](const Tensor& a, const Tensor& b) { return a ^ b; }},
      {"logical_and", [](const Tensor& a, const Tensor& b) { return a & b; }},
      {"logical_or", [](const Tensor& a, const Tensor& b) { return a | b; }},
      {"logical_xor", [](const Tensor& a, const Tensor& b) { return a ^ b; }},
  };
  for (const auto& [name, rule] : rules)
    ops.add_elementwise(name,
                        [of = rule](const OpCall& call) { return of(call.operand("self"), call.operand("other")); });
  ops.add_elementwise("add", [](const OpCall& call) { return call.operand("self") + scaled_operand(call, "other"); });
  ops.add_elementwise("sub", [](const OpCall& call) { return call.operand("self") - scaled_operand(call, "other"); });
  ops.add_elementwise("rsub", [](const OpCall& call) { return call.operand("other") - scaled_operand(call, "self"); });
  ops.add_elementwise("div", division);
  ops.add_elementwise("pow", exponentiation);
}

void add_choices(TracedOps& ops) {
  const std::map<std::string, BinaryRule> rules = {
      {"eq", [](const Tensor& a, const Tensor& b) { return equal(a, b); }},
      {"ne", [](const Tensor& a, const Tensor& b) { return negation(equal(a, b)); }},
      {"lt", [](const Tensor& a, const Tensor& b) { return signed_less(a, b); }},
      {"le", [](const Tensor& a, const Tensor& b) { return signed_at_least(b, a); }},
      {"gt", [](const Tensor& a, const Tensor& b) { return signed_less(b, a); }},
      {"ge", [](const Tensor& a, const Tensor& b) { return signed_at_least(a, b); }},
  };
  for (const auto& [name, rule] : rules) {
    ops.add_elementwise(name, [of = rule](const OpCall& call) {
      const auto is_whole = [&](const char* side) {
        if (call.is_tensor(side)) return !is_float(call.value(side).dtype);
        return std::abs(call.number(side)) <= INT32_MAX && call.number(side) == std::floor(call.number(side));
      };
      const DType common = is_whole("self") && is_whole("other") ? DType::kI32 : DType::kF32;
      return of(call.operand("self", common), call.operand("other", common));
    });
  }
  ops.add_elementwise("logical_not", [](const OpCall& call) { return negation(call.tensor()); });
  ops.add_elementwise("where", [](const OpCall& call) {
    return select(call.operand("condition", DType::kBool), call.operand("self"), call.operand("other"));
  });
  ops.add_elementwise("masked_fill", [](const OpCall& call) {
    return select(call.operand("mask", DType::kBool), call.operand("value"), call.operand("self"));
  });
}

void add_random_ops(TracedOps& ops) {
  ops.add("rand",
          [](const OpCall& call) { return convert(call.random_bits(call.shape()) >> 8, DType::kF32) * 0x1p-24; });
  ops.add_elementwise("dropout", [](const OpCall& call) {
    const Tensor x = call.operand("self");
    const double rate = call.number("p");
    if (!(rate >= 0 && rate <= 1)) fail("{} is no probability", rate);
    if (call.draws()) return dropout(x, call.random_bits(x.shape()), rate);
    return call.flag("train") && rate == 1 ? x * 0 : x;
  });
}

}  // namespace

Tensor sign_of(const Tensor& x) {
  return convert(signed_less(0, x), x.dtype()) - convert(signed_less(x, 0), x.dtype());
}

Tensor magnitude(const Tensor& x) {
  if (!is_float(x.dtype())) return abs(x);
  return with_gradient(abs(x), {x},
                       [](const Tensors& in, const Tensor&, const Tensor& g) { return Tensors{g * sign_of(in[0])}; });
}

Tensor root_of_squares(const Tensor& x) {
  return with_gradient(sqrt(x), {x}, [](const Tensors&, const Tensor& y, const Tensor& g) {
    return Tensors{select(equal(y, 0), 0, g * 0.5 / y)};
  });
}

Tensor power_of(const Tensor& x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 0.5) return square_root(x);
  if (exponent == -0.5) return rsqrt(x);
  return exponent == -1 ? 1 / x : pow(x, filled(exponent, x.dtype()));
}

Tensor finite_shift(const Tensor& top) { return stop_gradient(select(less(abs(top), HUGE_VAL), top, 0)); }

Tensor log_add_exp(const Tensor& a, const Tensor& b) {
  const Tensor shift = finite_shift(maximum(a, b));
  const Tensor total = exp(a - shift) + exp(b - shift);
  const Tensor is_nothing = equal(total, 0);
  return select(is_nothing, -HUGE_VAL, shift + log(select(is_nothing, 1, total)));
}

Tensor floor_remainder(const Tensor& a, const Tensor& b) { return a - floor_quotient(a, b) * b; }

void add_elementwise_ops(TracedOps& ops) {
  add_functions(ops);
  add_arithmetic(ops);
  add_choices(ops);
  add_random_ops(ops);
  for (const char* name : {"neg", "add", "sub", "rsub", "where", "masked_fill", "stop_gradient", "convert"})
    ops.at(name).by_parts = true;
}

}  // namespace ablate
