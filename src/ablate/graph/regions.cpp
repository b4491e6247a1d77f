#include "ablate/graph/regions.h"

#include <algorithm>
#include <unordered_map>

#include "ablate/base/error.h"
#include "ablate/graph/ops.h"

namespace ablate {
namespace {

std::shared_ptr<const Region> closed_region(const char* name, Region region) {
  for (const Tensor& x : topological_order(region.results)) {
    const auto is_it = [&](const Tensor& argument) { return &argument.node() == &x.node(); };
    if (x->op == Op::kInput || (x->op == Op::kArgument && std::ranges::none_of(region.arguments, is_it))) {
      fail("{}: its graph uses {} from outside; pass that in", name, x.describe());
    }
  }
  return std::make_shared<Region>(std::move(region));
}

}  // namespace

Tensor argument_like(const Tensor& x) { return Tensor({Op::kArgument, x.dtype(), x.shape()}); }

Tensors loop(int64_t turns, const Tensors& state, const Tensors& constants, const LoopBody& body) {
  Node node = {.op = Op::kLoop, .inputs = {constant(0, DType::kI32)}, .numbers = {turns}};
  if (turns == 1) return body(node.inputs[0], state, constants);
  node.inputs.insert(node.inputs.end(), state.begin(), state.end());
  for (const Tensor& x : node.inputs) node.results.push_back(zeros_like(x));
  node.inputs.insert(node.inputs.end(), constants.begin(), constants.end());

  Region region;
  for (const Tensor& x : node.inputs) region.arguments.push_back(argument_like(x));
  const auto state_end = region.arguments.end() - std::ssize(constants);
  region.results =
      body(region.arguments[0], {region.arguments.begin() + 1, state_end}, {state_end, region.arguments.end()});
  if (!std::ranges::equal(region.results, state, {}, &Tensor::describe, &Tensor::describe)) {
    fail("loop: a turn must give a state of the types that it took");
  }
  region.results.insert(region.results.begin(), region.arguments[0] + 1);
  node.region = closed_region("loop", std::move(region));
  const Tensors results = results_of(std::move(node));
  return {results.begin() + 1, results.end()};
}

Tensors on_each_device(int64_t devices, const Tensors& inputs, const std::function<Tensors(const Tensors&)>& function) {
  if (devices == 1) return function(inputs);
  Region region;
  for (const Tensor& x : inputs) {
    if (x.dim(0) % devices != 0) fail("on_each_device: {} does not divide among {} devices", x.describe(), devices);
    region.arguments.push_back(argument_like(slice(x, 0, 0, x.dim(0) / devices)));
  }
  region.results = function(region.arguments);
  Node node = {.op = Op::kOnEachDevice, .inputs = inputs, .numbers = {devices}};
  for (const Tensor& part : region.results) node.results.push_back(zeros_like(concat(Tensors(devices, part), 0)));
  node.region = closed_region("on_each_device", std::move(region));
  return results_of(std::move(node));
}

Tensors rewrite(const Tensors& outputs, const std::function<Tensor(const Tensor&)>& replace) {
  std::unordered_map<const Node*, Tensor> copies;
  for (const Tensor& y : needed_ops(outputs)) {
    Tensor& copy = copies[&y.node()];
    if (y->inputs.empty() || y->op == Op::kCustomGradient) {
      copy = y->inputs.empty() ? y : copies.at(&y->inputs[0].node());
      continue;
    }
    Node node = y.node();
    for (Tensor& x : node.inputs) x = copies.at(&x.node());
    if (y->region) node.region = std::make_shared<Region>(y->region->arguments, rewrite(y->region->results, replace));
    const OpLabel label(y->label);
    copy = replace(Tensor(std::move(node)));
  }
  Tensors results;
  for (const Tensor& output : outputs) results.push_back(copies.at(&output.node()));
  return results;
}

}  // namespace ablate
