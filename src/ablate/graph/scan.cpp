#include <algorithm>
#include <unordered_set>

#include "ablate/base/text.h"
#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/graph/inspect.h"
#include "ablate/graph/op.h"
#include "ablate/graph/regions.h"
#include "ablate/graph/tensor.h"

namespace ablate {
namespace {

Tensors joined(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Tensors first_of(const Tensors& all, int64_t count) { return {all.begin(), all.begin() + count}; }
Tensors after(const Tensors& all, int64_t count) { return {all.begin() + count, all.end()}; }

Shape step_shape(const Tensor& stack) { return {stack.shape().begin() + 1, stack.shape().end()}; }

// A step as a graph, which can be applied again when the function that built it is gone.
struct TracedStep {
  TracedStep(const Tensors& first_carry, const Tensors& stacks, const ScanStep& step) {
    const uint64_t first = next_serial();
    for (const Tensor& x : first_carry) carry.push_back(region_argument(x.type()));
    for (const Tensor& x : stacks) inputs.push_back(region_argument({x.dtype(), step_shape(x)}));
    results = step(carry, inputs);
    if (types_of(results.carry) != types_of(carry)) {
      const auto listed = [](const Tensors& all) {
        std::vector<std::string> names;
        for (const Tensor& x : all) names.push_back(x.describe());
        return join(names);
      };
      fail("scan: a step must give a carry of the types that it took: {}, not {}", listed(carry),
           listed(results.carry));
    }

    // What does not depend on the arguments is the same at each step, and is computed outside.
    std::unordered_set<const Node*> varying;
    std::unordered_set<const Node*> outside;
    const auto varies = [&](const Tensor& x) { return varying.contains(&x.node()); };
    const auto capture = [&](const Tensor& x) {
      if (!varies(x) && !constant_value(x) && outside.insert(&x.node()).second) captured.push_back(x);
    };
    for (const Tensor& x : joined(carry, inputs)) varying.insert(&x.node());
    const Tensors ends = joined(results.carry, results.outputs);
    for (const Tensor& y : topological_order(ends, [&](const Tensor& x) { return x->serial >= first; })) {
      if (std::ranges::none_of(y->inputs, varies)) continue;
      varying.insert(&y.node());
      ops.push_back(y);
      std::ranges::for_each(y->inputs, capture);
    }
    std::ranges::for_each(ends, capture);
  }

  // `arguments` stand for the carry, the inputs and what was captured.
  Scanned apply(const Tensors& arguments) const {
    std::unordered_map<const Node*, Tensor> copies;
    const Tensors originals = joined(joined(carry, inputs), captured);
    for (size_t i = 0; i < originals.size(); ++i) copies[&originals[i].node()] = arguments.at(i);
    const auto copies_of = [&](Tensors tensors) {
      for (Tensor& x : tensors) x = copies.try_emplace(&x.node(), x).first->second;
      return tensors;
    };
    for (const Tensor& y : ops) copies[&y.node()] = with_inputs(y, copies_of(y->inputs));
    return {copies_of(results.carry), copies_of(results.outputs)};
  }

  Tensors carry;
  Tensors inputs;
  Tensors captured;
  Tensors ops;
  Scanned results;
};

enum class ScanDirection : uint8_t { kForward, kBackward };

// The loop's state is the carry and the stacks of outputs. Its constants are the inputs and what the step captured.
Scanned run_steps(const TracedStep& step, const Tensors& carry, const Tensors& inputs, ScanDirection direction,
                  LoopGradient gradient = {}) {
  const int64_t length = inputs[0].dim(0);
  const int64_t carried = std::ssize(carry);
  Tensors state = carry;
  for (const Tensor& y : step.results.outputs) state.push_back(constant(0, y.dtype(), prepend(length, y.shape())));

  const auto body = [&](const Tensor& turn, const Tensors& now, const Tensors& constants) {
    const Tensor place = direction == ScanDirection::kForward ? turn : static_cast<double>(length - 1) - turn;
    Tensors arguments = constants;
    for (size_t i = 0; i < inputs.size(); ++i) {
      arguments[i] = reshape(dynamic_slice(constants[i], 0, place, 1), step_shape(constants[i]));
    }
    auto [next, outputs] = step.apply(joined(first_of(now, carried), arguments));
    for (const Tensor& y : outputs) next.push_back(dynamic_update(now[next.size()], 0, place, unsqueeze(y, 0)));
    return next;
  };
  state = loop(length, state, joined(inputs, step.captured), body, std::move(gradient));
  return {first_of(state, carried), after(state, carried)};
}

// A scan from the last step to the first. It carries the carry's gradient, and the sums of those of captured tensors.
// The last of the stacks in `last_state` hold the carry that each step took.
Tensors scan_gradients(const TracedStep& step, const Tensors& last_state, const Tensors& constants,
                       const Tensors& grads, const std::vector<bool>& wanted) {
  const int64_t carried = std::ssize(step.carry);
  const int64_t sliced = std::ssize(step.inputs);
  Tensors carry;
  for (int64_t i = 0; i < carried; ++i) carry.push_back(grads[i] ? grads[i] : zeros_like(last_state[i]));
  for (int64_t i = sliced; i < std::ssize(constants); ++i) {
    if (wanted[i]) carry.push_back(zeros_like(to_f32(constants[i])));
  }
  Tensors stacks = joined(after(last_state, std::ssize(last_state) - carried), first_of(constants, sliced));
  std::ranges::copy_if(after(grads, carried), std::back_inserter(stacks), &Tensor::operator bool);

  const auto back = [&](const Tensors& sums, const Tensors& now) {
    Tensors arguments = first_of(now, carried + sliced);
    // One captured tensor may be computed from another, and that path is differentiated outside the loop.
    for (const Tensor& x : after(constants, sliced)) arguments.push_back(stop_gradient(x));
    auto [ends, outputs] = step.apply(arguments);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (grads[carried + i]) ends.push_back(outputs[i]);
    }
    const Tensors found = vjp(ends, joined(first_of(sums, carried), after(now, carried + sliced)), arguments);
    Scanned next = {first_of(found, carried)};
    for (int64_t i = 0; i < std::ssize(constants); ++i) {
      if (!wanted[i]) continue;
      const Tensor& grad = found[carried + i];
      if (i < sliced) {
        next.outputs.push_back(grad);
      } else {
        next.carry.push_back(sums[next.carry.size()] + to_f32(grad));
      }
    }
    return next;
  };
  const Scanned first = run_steps(TracedStep(carry, stacks, back), carry, stacks, ScanDirection::kBackward);

  Tensors parts = first_of(first.carry, carried);
  parts.resize(last_state.size());
  const Tensors of_constants = joined(first.outputs, after(first.carry, carried));
  for (size_t i = 0, next = 0; i < constants.size(); ++i) {
    parts.push_back(wanted[i] ? convert(of_constants[next++], constants[i].dtype()) : Tensor());
  }
  return parts;
}

}  // namespace

Scanned scan(const Tensors& carry, const Tensors& inputs, const ScanStep& step) {
  if (inputs.empty()) fail("scan: needs an input to run along, such as an iota");
  for (const Tensor& x : inputs) {
    if (x.rank() == 0 || x.dim(0) == 0 || x.dim(0) != inputs[0].dim(0)) {
      fail("scan: {} and {} need one length above 0 on their first axis", inputs[0].describe(), x.describe());
    }
  }
  // Each step also gives the carry that it took, for the gradient. XLA drops those stacks where nothing reads them.
  const TracedStep traced(carry, inputs, [&](const Tensors& taken, const Tensors& now) {
    Scanned next = step(taken, now);
    return Scanned{next.carry, joined(next.outputs, taken)};
  });
  Scanned all = run_steps(traced, carry, inputs, ScanDirection::kForward, std::bind_front(scan_gradients, traced));
  all.outputs.resize(all.outputs.size() - carry.size());
  return all;
}

}  // namespace ablate
