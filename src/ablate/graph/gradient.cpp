#include "ablate/graph/gradient.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ablate/base/error.h"
#include "ablate/graph/inspect.h"
#include "ablate/graph/op.h"

namespace ablate {
namespace {

using NodeSet = std::unordered_set<const Node*>;

void add_gradient(Tensor& total, const Tensor& part) { total = total ? total + part : part; }

// The tensors through which a gradient can flow back to `inputs`.
NodeSet active_nodes(const Tensors& inputs, const Tensors& order) {
  NodeSet active;
  for (const Tensor& x : inputs) {
    if (is_float(x.dtype())) active.insert(&x.node());
  }
  for (const Tensor& y : order) {
    if (is_stop_gradient(y) || (y->results.empty() && !is_float(y.dtype()))) continue;
    if (std::ranges::any_of(y->inputs, [&](const Tensor& x) { return active.contains(&x.node()); })) {
      active.insert(&y.node());
    }
  }
  return active;
}

// Sends `seeds`, the gradients of `outputs`, back to those of `inputs` that they reach. `order` lists the graph.
Tensors backpropagate(const Tensors& outputs, const Tensors& seeds, const Tensors& inputs, const Tensors& order) {
  const NodeSet active = active_nodes(inputs, order);
  // One gradient for each of a node's results.
  std::unordered_map<const Node*, Tensors> found;
  const auto grads_of = [&](const Tensor& x) -> Tensors& {
    return found.try_emplace(&x.node(), std::max<size_t>(1, x->results.size())).first->second;
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_float(outputs[i].dtype())) add_gradient(grads_of(outputs[i])[0], seeds.at(i));
  }

  for (const Tensor& y : std::views::reverse(order)) {
    std::vector<bool> wanted;
    for (const Tensor& x : y->inputs) wanted.push_back(active.contains(&x.node()));
    if (!found.contains(&y.node()) || std::ranges::none_of(wanted, std::identity())) continue;
    const OpLabel label(y->label.empty() ? "" : y->label + "/gradient");
    const Tensors parts = y->op->gradients(y, grads_of(y), wanted);
    const std::optional<int64_t> result = result_index(y);
    for (size_t i = 0; i < parts.size(); ++i) {
      const Tensor& x = y->inputs.at(i);
      if (!parts[i] || !wanted[i]) continue;
      if (!result && parts[i].type() != x.type()) {
        fail("gradient: {} gives {} for its input {}", op_name(y), parts[i].describe(), x.describe());
      }
      add_gradient(grads_of(x)[result.value_or(0)], parts[i]);
    }
  }

  Tensors grads;
  for (const Tensor& x : inputs) grads.push_back(grads_of(x)[0]);
  return grads;
}

}  // namespace

Tensors vjp(const Tensors& outputs, const Tensors& grads, const Tensors& inputs) {
  if (!std::ranges::equal(outputs, grads, {}, &Tensor::type, &Tensor::type)) {
    fail("vjp: each output needs a gradient of its own type");
  }
  Tensors result = backpropagate(outputs, grads, inputs, topological_order(outputs));
  for (size_t i = 0; i < result.size(); ++i) {
    if (!result[i]) result[i] = zeros_like(inputs[i]);
  }
  return result;
}

Tensors gradients(const Tensor& scalar, const Tensors& inputs) {
  if (scalar.rank() != 0) fail("gradients: {} is not a scalar", scalar.describe());
  return vjp({scalar}, {constant(1, scalar.dtype())}, inputs);
}

Tensor recompute(const std::function<Tensor()>& function) {
  return recompute_all([&] { return Tensors{function()}; })[0];
}

Tensors recompute_all(const std::function<Tensors()>& function) {
  const uint64_t first = next_serial();
  Tensors values = function();
  const bool alone = values.size() == 1;  // and so may have no axis
  const Tensor value = alone ? values[0] : concat(values, -1);
  const auto inside = [first](const Tensor& x) { return x->serial >= first && !is_input(x); };
  if (!inside(value)) return values;
  Tensors sources;
  Tensors body;
  for (const Tensor& x : topological_order({value}, inside)) (inside(x) ? body : sources).push_back(x);

  const int64_t width = alone ? 0 : values[0].dim(-1);
  const auto rule = [sources, body, alone, width](const Tensors& inputs, const Tensor& /*output*/,
                                                  const Tensor& gradient) {
    // Without the barrier the compiler would merge the copy with the original, or start it before it is needed.
    Tensors held = inputs;
    held.push_back(gradient);
    held = barrier(held);
    const Tensor seed = held.back();
    held.pop_back();
    // The CPU plugin drops barriers early, but must respect a term that is not 0 when the gradient is not finite.
    const Tensor first_seed = alone ? seed : slice(seed, -1, 0, width);
    for (Tensor& x : held) {
      if (x.type() == first_seed.type()) x = x + first_seed * 0;
    }

    std::unordered_map<const Node*, Tensor> copies;
    for (size_t i = 0; i < sources.size(); ++i) copies[&sources[i].node()] = held[i];
    Tensors order;
    for (const Tensor& original : body) {
      Tensors copied;
      for (const Tensor& x : original->inputs) copied.push_back(copies.at(&x.node()));
      order.push_back(copies[&original.node()] = with_inputs(original, copied));
    }
    return backpropagate({order.back()}, {seed}, held, order);
  };
  const Tensor joined = with_gradient(value, sources, rule);
  if (alone) return {joined};
  for (int64_t end = 0; Tensor& each : values) {
    end += each.dim(-1);
    each = slice(joined, -1, end - each.dim(-1), end);
  }
  return values;
}

}  // namespace ablate
