// The ops that combine, accumulate or order the elements along axes.

#include <cmath>

#include "ablate/graph/elementary.h"
#include "ablate/graph/functions.h"
#include "ablate/kernels/norm.h"
#include "ablate/traced/ops/call.h"
#include "ablate/traced/ops/shared.h"
#include "ablate/traced/ops/table.h"

namespace ablate {
namespace {

// A tensor, and the axes to reduce.
struct Reduction {
  Reduction(const OpCall& call, DType type) : x(call.operand("self", type)), axes(call.axes()) {
    if (axes != Axes{x.rank() - 1}) return;
    x = as_rows(x);
    axes = {x.rank() - 1};
  }

  double count() const {
    double product = 1;
    for (const int64_t axis : axes) product *= static_cast<double>(x.dim(axis));
    return product;
  }

  // With axes of 1 in place of those that went.
  Tensor kept(const Tensor& reduced) const {
    Shape shape = x.shape();
    for (const int64_t axis : axes) shape[axis] = 1;
    return reshape(reduced, shape);
  }

  Tensor x;
  Axes axes;
};

DType number_type(DType dtype) { return dtype == DType::kBool ? DType::kI32 : dtype; }

Tensor extreme(const Reduction& over, bool is_greatest) {
  return is_greatest ? max(over.x, over.axes) : -max(-over.x, over.axes);
}

// Along the last axis. Without `dim`, that is all of the tensor.
Tensor along_last(const OpCall& call, DType type) {
  const Tensor x = call.operand("self", type);
  return call.has("dim") && x.rank() > 0 ? as_rows(move_axis(x, call.axis(), -1)) : reshape(x, {-1});
}

// The values and their places. Only the first of equal ones has a gradient.
Tensors extreme_and_place(const OpCall& call, bool is_greatest) {
  const Tensor x = along_last(call, number_type(call.value("self").dtype));
  const Tensor place = argmax(is_greatest ? x : -x);
  return {pick(x, place), place};
}

Tensor variance_of(const OpCall& call) {
  const Reduction over(call, DType::kF32);
  const Tensor centred = over.x - over.kept(sum(over.x, over.axes) / over.count());
  return sum(centred * centred, over.axes) / std::max(over.count() - call.number_or("correction", 1), 0.0);
}

Tensor vector_norm(const OpCall& call) {
  const Reduction over(call, DType::kF32);
  const double order = call.number("ord");
  if (order == 2) return root_of_squares(sum(over.x * over.x, over.axes));
  if (order == 0) return sum(sign_of(abs(over.x)), over.axes);
  if (std::isinf(order)) return order > 0 ? max(magnitude(over.x), over.axes) : -max(-magnitude(over.x), over.axes);
  const Tensor total = sum(power_of(magnitude(over.x), order), over.axes);
  return select(equal(total, 0), 0, power_of(select(equal(total, 0), 1, total), 1 / order));
}

Tensor log_sum_of_exps(const OpCall& call) {
  const Reduction over(call, DType::kF32);
  const Tensor shift = finite_shift(max(over.x, over.axes));
  return shift + log(sum(exp(over.x - over.kept(shift)), over.axes));
}

Tensor normalized_along(const OpCall& call, Tensor (*function)(const Tensor&)) {
  const Tensor x = call.operand("self");
  if (call.axis() == x.rank() - 1) return function(as_rows(x));
  return move_axis(function(move_axis(x, call.axis(), -1)), -1, call.axis());
}

using Combiner = std::function<Tensors(const Tensors& earlier, const Tensors& later)>;

// Each entry combined with all before it, in log2(size) rounds. No entry sees a later one, even in its rounding.
Tensors prefix_scan(Tensors values, int64_t axis, const Combiner& combine) {
  const int64_t size = values.at(0).dim(axis);
  for (int64_t distance = 1; distance < size; distance *= 2) {
    Tensors earlier;
    Tensors later;
    for (const Tensor& x : values) {
      earlier.push_back(slice(x, axis, 0, size - distance));
      later.push_back(slice(x, axis, distance, size));
    }
    const Tensors combined = combine(earlier, later);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = concat({slice(values[i], axis, 0, distance), combined[i]}, axis);
  }
  return values;
}

Tensor running_product(const Tensor& x, int64_t axis) {
  return prefix_scan({x}, axis, [](const Tensors& a, const Tensors& b) { return Tensors{a[0] * b[0]}; })[0];
}

Tensors running_extreme(const OpCall& call, bool is_greatest) {
  const Tensor x = call.operand("self", number_type(call.dtype()));
  return prefix_scan({x, iota(DType::kI32, x.shape(), call.axis())}, call.axis(),
                     [&](const Tensors& a, const Tensors& b) {
                       const Tensor stays = is_greatest ? signed_less(b[0], a[0]) : signed_less(a[0], b[0]);
                       return Tensors{select(stays, a[0], b[0]), select(stays, a[1], b[1])};
                     });
}

Tensors first_in_order(const OpCall& call, bool descending) {
  const Tensor x = call.operand("self", number_type(call.dtype()));
  const Tensor order = argsort(x, call.axis(), descending ? SortOrder::kDescending : SortOrder::kAscending);
  const Tensor indices = slice(order, call.axis(), 0, call.shape().at(call.axis()));
  return {gather(x, call.axis(), indices), indices};
}

Tensor feature_norm(const OpCall& call, bool centre) {
  const Shape sizes = call.integers("normalized_shape");
  const Shape& shape = call.value("self").shape;
  if (sizes.size() > shape.size() || !std::equal(sizes.rbegin(), sizes.rend(), shape.rbegin()))
    fail("the sizes differ");
  const int64_t features = element_count(sizes);
  const Tensor x = reshaped(call.operand("self"), {-1, features});
  const auto vector = [&](const char* name) {
    return call.has(name) ? reshaped(call.operand(name), {features}) : Tensor();
  };
  const Tensor weight = vector("weight");
  const Tensor bias = vector("bias");
  const double epsilon = call.number_or("eps", 0x1p-23);
  if (call.host().forms.norm)
    return cpu_norm(x, weight ? weight : constant(1, DType::kF32, {features}), bias, epsilon, centre);
  const Tensor y = weight ? normalize(x, epsilon, centre) * weight : normalize(x, epsilon, centre);
  return bias ? y + bias : y;
}

void add_totals(TracedOps& ops) {
  ops.add_by_parts("sum", [](const OpCall& call) {
    const Reduction over(call, number_type(call.dtype()));
    return sum(over.x, over.axes);
  });
  ops.add_by_parts("mean", [](const OpCall& call) {
    const Reduction over(call, DType::kF32);
    return sum(over.x, over.axes) / over.count();
  });
  ops.add("prod", [](const OpCall& call) {
    const Tensor products = running_product(along_last(call, number_type(call.dtype())), -1);
    return slice(products, -1, products.dim(-1) - 1, products.dim(-1));
  });
  for (const bool is_any : {true, false}) {
    ops.add(is_any ? "any" : "all", [is_any](const OpCall& call) {
      const Reduction over(call, DType::kBool);
      const Tensor count = sum(convert(over.x, DType::kI32), over.axes);
      return is_any ? greater(count, 0) : equal(count, over.count());
    });
  }
  ops.add("var.correction", variance_of);
  ops.add("std.correction", [](const OpCall& call) { return root_of_squares(variance_of(call)); });
  ops.add("linalg_vector_norm", vector_norm);
  ops.add("logsumexp", log_sum_of_exps);
}

void add_extremes(TracedOps& ops, const std::string& name) {
  const bool is_greatest = name == "max";
  ops.add("a" + name,
          [=](const OpCall& call) { return extreme(Reduction(call, number_type(call.dtype())), is_greatest); });
  ops.add("arg" + name, [=](const OpCall& call) { return extreme_and_place(call, is_greatest)[1]; });
  ops[name + ".dim"].rule = [=](const OpCall& call) { return extreme_and_place(call, is_greatest); };
  ops["cum" + name].rule = [=](const OpCall& call) { return running_extreme(call, is_greatest); };
}

}  // namespace

void add_reduction_ops(TracedOps& ops) {
  add_totals(ops);
  add_extremes(ops, "max");
  add_extremes(ops, "min");
  ops.add("softmax", [](const OpCall& call) { return normalized_along(call, softmax); });
  ops.add("log_softmax", [](const OpCall& call) { return normalized_along(call, log_softmax); });
  ops.add("layer_norm", [](const OpCall& call) { return feature_norm(call, true); });
  ops.add("rms_norm", [](const OpCall& call) { return feature_norm(call, false); });

  ops.add_by_parts("cumsum", [](const OpCall& call) { return cumsum(call.operand("self"), call.axis()); });
  ops.add("cumprod", [](const OpCall& call) { return running_product(call.operand("self"), call.axis()); });
  ops.add("logcumsumexp", [](const OpCall& call) {
    const auto combine = [](const Tensors& a, const Tensors& b) { return Tensors{log_add_exp(a[0], b[0])}; };
    return prefix_scan({call.operand("self")}, call.axis(), combine)[0];
  });
  ops["sort"].rule = [](const OpCall& call) { return first_in_order(call, call.flag("descending")); };
  ops["topk"].rule = [](const OpCall& call) { return first_in_order(call, call.flag("largest")); };
}

}  // namespace ablate
