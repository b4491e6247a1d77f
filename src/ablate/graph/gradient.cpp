#include "ablate/graph/gradient.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ablate/base/error.h"
#include "ablate/graph/gradient_rules.h"
#include "ablate/graph/ops.h"

namespace ablate {
namespace {

using NodeSet = std::unordered_set<const Node*>;

NodeSet nodes_of(const Tensors& tensors) {
  NodeSet nodes;
  for (const Tensor& tensor : tensors) nodes.insert(&tensor.node());
  return nodes;
}

// Sends `seed`, the gradient of `output`, back to those of `inputs` that it reaches. `order` lists the graph.
Tensors backpropagate(const Tensor& output, const Tensor& seed, const Tensors& inputs, const Tensors& order) {
  NodeSet active = nodes_of(inputs);
  for (const Tensor& tensor : order) {
    const bool several = !tensor->results.empty();
    if (tensor->op == Op::kStopGradient || (!several && !is_float(tensor.dtype()))) continue;
    if (std::ranges::any_of(tensor->inputs, [&](const Tensor& x) { return active.contains(&x.node()); })) {
      active.insert(&tensor.node());
    }
  }

  std::unordered_map<const Node*, Tensor> found = {{&output.node(), seed}};
  for (const Tensor& tensor : std::views::reverse(order)) {
    const auto own = found.find(&tensor.node());
    const auto is_active = [&](const Tensor& x) { return active.contains(&x.node()); };
    if (own == found.end() || std::ranges::none_of(tensor->inputs, is_active)) continue;
    const OpLabel label(tensor->label.empty() ? "" : tensor->label + "/gradient");
    const Tensors parts = input_gradients(tensor, own->second);
    for (size_t i = 0; i < parts.size(); ++i) {
      const Tensor& source = tensor->inputs.at(i);
      if (!parts[i] || !is_active(source)) continue;
      if (parts[i].shape() != source.shape() || parts[i].dtype() != source.dtype()) {
        fail("gradient: op {} gives {} for its input {}", static_cast<int>(tensor->op), parts[i].describe(),
             source.describe());
      }
      Tensor& total = found[&source.node()];
      total = total ? total + parts[i] : parts[i];
    }
  }

  Tensors result;
  for (const Tensor& source : inputs) result.push_back(found[&source.node()]);
  return result;
}

}  // namespace

Tensors gradients(const Tensor& scalar, const Tensors& inputs) {
  if (scalar.rank() != 0) fail("gradients: {} is not a scalar", scalar.describe());
  Tensors result = backpropagate(scalar, constant(1, scalar.dtype()), inputs, topological_order({scalar}));
  for (size_t i = 0; i < result.size(); ++i) {
    if (!result[i]) result[i] = zeros_like(inputs[i]);
  }
  return result;
}

Tensor recompute(const std::function<Tensor()>& function) {
  const uint64_t first = next_serial();
  Tensor value = function();
  const auto inside = [first](const Tensor& x) { return x->serial >= first && x->op != Op::kInput; };
  if (!inside(value)) return value;
  Tensors sources;
  Tensors body;
  for (const Tensor& x : topological_order({value}, inside)) (inside(x) ? body : sources).push_back(x);

  const auto rule = [sources, body](const Tensors& inputs, const Tensor& /*output*/, const Tensor& gradient) {
    // Without the barrier the compiler would merge the copy with the original, or start it before it is needed.
    Tensors held = inputs;
    held.push_back(gradient);
    held = barrier(held);
    const Tensor seed = held.back();
    held.pop_back();
    // The CPU plugin drops barriers early, but must respect a term that is not 0 when the gradient is not finite.
    for (Tensor& x : held) {
      if (x.shape() == seed.shape() && x.dtype() == seed.dtype()) x = x + seed * 0;
    }

    std::unordered_map<const Node*, Tensor> copies;
    for (size_t i = 0; i < sources.size(); ++i) copies[&sources[i].node()] = held[i];
    Tensors order;
    for (const Tensor& original : body) {
      Tensors copied;
      for (const Tensor& x : original->inputs) copied.push_back(copies.at(&x.node()));
      order.push_back(copies[&original.node()] = with_inputs(original, copied));
    }
    return backpropagate(order.back(), seed, held, order);
  };
  return with_gradient(value, sources, rule);
}

}  // namespace ablate
