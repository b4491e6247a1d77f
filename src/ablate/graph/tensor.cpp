#include "ablate/graph/tensor.h"

#include <atomic>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "ablate/graph/inspect.h"

namespace ablate {
namespace {

std::atomic<uint64_t> serials = 0;
thread_local std::string current_label;

}  // namespace

Tensor::Tensor(Node node) : node_(new Node(std::move(node)), Node::release) {
  if (node_->label.empty()) node_->label = current_label;
  node_->serial = serials++;
}

const TensorType& Tensor::type() const { return node_->type; }

DType Tensor::dtype() const { return type().dtype; }

const Shape& Tensor::shape() const { return type().shape; }

std::string Tensor::describe() const { return dtype_name(dtype()) + shape_text(shape()); }

void Node::release(Node* node) {
  Tensors pending = std::move(node->inputs);
  delete node;
  while (!pending.empty()) {
    const Tensor last = std::move(pending.back());
    pending.pop_back();
    if (last.node_.use_count() != 1) continue;
    for (Tensor& input : last.node_->inputs) pending.push_back(std::move(input));
    last.node_->inputs.clear();
  }
}

OpLabel::OpLabel(std::string label) : outer_(std::exchange(current_label, std::move(label))) {}

OpLabel::~OpLabel() { current_label = std::move(outer_); }

uint64_t next_serial() { return serials; }

Tensors topological_order(const Tensors& outputs, const std::function<bool(const Tensor&)>& expand) {
  Tensors order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<Tensor, size_t>> path;
  const auto visit = [&](const Tensor& tensor) {
    if (!seen.insert(&tensor.node()).second) return;
    path.emplace_back(tensor, !expand || expand(tensor) ? 0 : tensor->inputs.size());
  };
  for (const Tensor& output : outputs) {
    visit(output);
    while (!path.empty()) {
      const Tensor tensor = path.back().first;
      const size_t next = path.back().second++;
      if (next < tensor->inputs.size()) {
        visit(tensor->inputs[next]);
      } else {
        order.push_back(tensor);
        path.pop_back();
      }
    }
  }
  return order;
}

Tensors needed_ops(const Tensors& outputs) {
  Tensors order = topological_order(outputs);
  std::unordered_set<const Node*> needed;
  for (const Tensor& output : outputs) needed.insert(&output.node());
  for (const Tensor& x : std::views::reverse(order)) {
    if (!needed.contains(&x.node())) continue;
    const size_t count = is_custom_gradient(x) ? 1 : x->inputs.size();
    for (size_t i = 0; i < count; ++i) needed.insert(&x->inputs[i].node());
  }
  std::erase_if(order, [&](const Tensor& x) { return !needed.contains(&x.node()); });
  return order;
}

Tensor with_inputs(const Tensor& original, Tensors inputs) {
  Node copy = original.node();
  copy.inputs = std::move(inputs);
  return Tensor(std::move(copy));
}

}  // namespace ablate
