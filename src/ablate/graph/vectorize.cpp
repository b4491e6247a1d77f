#include "ablate/graph/vectorize.h"

#include <algorithm>
#include <unordered_map>

#include "ablate/base/error.h"
#include "ablate/graph/ops.h"
#include "ablate/graph/regions.h"

namespace ablate {
namespace {

Axes shifted(Axes axes) {
  for (int64_t& axis : axes) ++axis;
  return axes;
}

Tensor merge_first_axes(const Tensor& x) { return reshape(x, prepend(-1, {x.shape().begin() + 2, x.shape().end()})); }

class Vectorizer {
 public:
  explicit Vectorizer(const std::vector<std::pair<Tensor, Tensor>>& stacks) : count_(stacks.at(0).second.dim(0)) {
    for (const auto& [single, stack] : stacks) {
      if (stack.shape() != prepend(count_, single.shape()) || stack.dtype() != single.dtype()) {
        fail("vectorize: {} is not {} of {}", stack.describe(), count_, single.describe());
      }
      stacks_[&single.node()] = stack;
    }
  }

  bool varies(const Tensor& x) const { return stacks_.contains(&x.node()); }

  Tensor stacked(const Tensor& x) const {
    return varies(x) ? stacks_.at(&x.node()) : broadcast_to(x, prepend(count_, x.shape()));
  }

  void add(const Tensor& y) {
    if (varies(y) || std::ranges::none_of(y->inputs, [&](const Tensor& x) { return varies(x); })) return;
    const OpLabel label(y->label);
    stacks_[&y.node()] = transform(y);
  }

 private:
  // Indices into the members' tables laid end to end.
  Tensor flat_indices(const Tensor& indices, int64_t rows) const {
    return merge_first_axes(stacked(indices) + iota(DType::kI32, {count_, 1}, 0) * static_cast<double>(rows));
  }

  Tensor one_by_one(const Tensor& y) const {
    Tensors results;
    for (int64_t member = 0; member < count_; ++member) {
      Tensors inputs = y->inputs;
      for (Tensor& x : inputs) {
        if (varies(x)) x = reshape(slice(stacked(x), 0, member, member + 1), x.shape());
      }
      results.push_back(unsqueeze(with_inputs(y, inputs), 0));
    }
    return concat(results, 0);
  }

  // All of the state is stacked, but for the count of turns.
  Tensor stacked_loop(const Tensor& y) const {
    const Region& body = *y->region;
    Node node = y.node();
    Region stacked_body = body;
    std::vector<std::pair<Tensor, Tensor>> stacks;
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      if (i >= body.results.size() && !varies(node.inputs[i])) continue;
      node.inputs[i] = stacked(node.inputs[i]);
      stacked_body.arguments[i] = argument_like(node.inputs[i]);
      stacks.emplace_back(body.arguments[i], stacked_body.arguments[i]);
      if (i < body.results.size()) node.results[i] = zeros_like(node.inputs[i]);
    }
    std::ranges::copy(vectorize({body.results.begin() + 1, body.results.end()}, stacks),
                      stacked_body.results.begin() + 1);
    node.region = std::make_shared<Region>(std::move(stacked_body));
    return Tensor(std::move(node));
  }

  // It runs once for each member, and inputs that they share are not copied.
  Tensor stacked_kernel(const Tensor& y) const {
    Node node = y.node();
    if (node.numbers[kKernelMembers] != 0) fail("vectorize: the kernel '{}' is vectorized already", node.text);
    node.numbers[kKernelMembers] = count_;
    node.scalar *= static_cast<double>(count_);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!varies(node.inputs[i])) continue;
      node.inputs[i] = stacked(node.inputs[i]);
      node.numbers[kKernelStacked] |= int64_t{1} << i;
    }
    for (Tensor& type : node.results) type = stacked(type);
    return Tensor(std::move(node));
  }

  Tensor transform(const Tensor& y) const {
    const Tensors& in = y->inputs;
    Node node = y.node();
    node.shape = prepend(count_, y.shape());
    switch (y->op) {
      case Op::kBroadcast:
      case Op::kTranspose: node.numbers = prepend(0, shifted(node.numbers)); break;
      case Op::kSum:
      case Op::kMax:
      case Op::kConcat: node.numbers = shifted(node.numbers); break;
      case Op::kSlice:
      case Op::kPad: ++node.numbers[0]; break;
      case Op::kDynamicSlice:
      case Op::kDynamicUpdate:
        if (varies(in[1])) return one_by_one(y);
        ++node.numbers[0];
        for (size_t i = 0; i < in.size(); i += 2) node.inputs[i] = stacked(in[i]);
        return Tensor(std::move(node));
      case Op::kConstrain: node.numbers[0] += node.numbers[0] == kReplicated ? 0 : 1; break;
      case Op::kCustomGradient: return stacked(in[0]);
      case Op::kMatmul:
        // With shared weights, one tall product beats a batch of them.
        if (y.rank() == 2 && !varies(in[1]) && node.numbers[0] == 0) {
          const Transposed transposed = node.numbers[1] != 0 ? Transposed::kRight : Transposed::kNeither;
          return reshape(matmul(merge_first_axes(stacked(in[0])), in[1], transposed, y.dtype()), node.shape);
        }
        break;
      case Op::kConvolve: return one_by_one(y);
      case Op::kTake:
        if (!varies(in[0])) return reshape(take(in[0], merge_first_axes(stacked(in[1]))), node.shape);
        return reshape(take(merge_first_axes(stacked(in[0])), flat_indices(in[1], in[0].dim(0))), node.shape);
      case Op::kScatterAdd:
        return reshape(scatter_add(merge_first_axes(stacked(in[0])), flat_indices(in[1], y.dim(0)), count_ * y.dim(0)),
                       node.shape);
      case Op::kBarrier:
        for (Tensor& type : node.results) type = stacked(type);
        break;
      case Op::kKernel: return stacked_kernel(y);
      case Op::kLoop: return stacked_loop(y);
      case Op::kOnEachDevice:
      case Op::kCustomCall: fail("vectorize: a custom call cannot be vectorized; use its plain form");
      default: break;
    }
    for (Tensor& x : node.inputs) x = stacked(x);
    return Tensor(std::move(node));
  }

  int64_t count_;
  std::unordered_map<const Node*, Tensor> stacks_;
};

}  // namespace

Shape prepend(int64_t first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

Tensors vectorize(const Tensors& outputs, const std::vector<std::pair<Tensor, Tensor>>& stacks) {
  Vectorizer vectorizer(stacks);
  for (const Tensor& y : topological_order(outputs, [&](const Tensor& x) { return !vectorizer.varies(x); })) {
    vectorizer.add(y);
  }
  Tensors results;
  for (const Tensor& output : outputs) results.push_back(vectorizer.stacked(output));
  return results;
}

Computation vectorize(const Computation& single, int64_t count) {
  const auto stack_of = [&](const Tensor& x) { return input(x->text, x.dtype(), prepend(count, x.shape())); };
  std::vector<std::pair<Tensor, Tensor>> stacks;
  for (const Tensor& x : single.ops()) {
    if (x->op == Op::kInput) stacks.emplace_back(x, stack_of(x));
  }
  Tensors values;
  for (const Computation::Output& output : single.outputs) values.push_back(output.value);
  values = vectorize(values, stacks);
  Computation result = single;
  for (size_t i = 0; i < values.size(); ++i) {
    Computation::Output& output = result.outputs[i];
    output = {output.name, values[i], kReplicated, output.donor ? stack_of(output.donor) : Tensor()};
  }
  return result;
}

}  // namespace ablate
