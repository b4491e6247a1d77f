// The ops that leave values as they are, and tell the gradient or the compiler something.

#include "ablate/graph/inspect.h"
#include "ablate/graph/printer.h"

namespace ablate {
namespace {

// Has the value of its first input.
struct IdentityOp : TensorOp {
  TensorType type(const Tensors& in) const final { return in[0].type(); }
  double flops(const Tensor&) const final { return 0; }
};

struct StopGradientOp final : IdentityOp {
  const char* name() const override { return "stop_gradient"; }
  std::string print(const Tensor& y, Printer& printer) const override { return printer.names_of({y->inputs[0]}); }
  Tensors gradient(const Tensor&, const Tensor&) const override { return {}; }
  Tensor batch(const Tensor& y, const Batcher& batcher) const override { return batcher.on_stacks(y); }
};

// Its other inputs are the rule's.
struct CustomGradientOp final : IdentityOp {
  explicit CustomGradientOp(GradientRule its_rule) : rule(std::move(its_rule)) {}

  const char* name() const override { return "with_gradient"; }
  std::string print(const Tensor& y, Printer& printer) const override { return printer.names_of({y->inputs[0]}); }

  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    Tensors parts = rule({y->inputs.begin() + 1, y->inputs.end()}, y->inputs[0], g);
    parts.insert(parts.begin(), Tensor());
    return parts;
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override { return batcher.stacked(y->inputs[0]); }

  GradientRule rule;
};

struct ConstrainOp final : IdentityOp {
  explicit ConstrainOp(int64_t its_split_axis) : split_axis(its_split_axis) {}

  const char* name() const override { return "constrain"; }

  std::string print(const Tensor& y, Printer& printer) const override {
    if (!printer.spread()) return printer.names_of(y->inputs);
    return printer.emit("sdy.sharding_constraint", y, y->inputs,
                        "sharding = #sdy.sharding" + sharding_text(y.rank(), split_axis));
  }

  Tensors gradient(const Tensor&, const Tensor& g) const override { return {g}; }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return constrain(batcher.stacked(y->inputs[0]), split_axis == kReplicated ? kReplicated : split_axis + 1);
  }

  int64_t split_axis;
};

struct BarrierOp final : TupleOp {
  const char* name() const override { return "barrier"; }
  std::vector<TensorType> types(const Tensors& in) const override { return types_of(in); }
  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("optimization_barrier", y, y->inputs);
  }
  Tensors gradients(const Tensor&, const Tensors& grads, const std::vector<bool>&) const override { return grads; }
  Tensor batch(const Tensor& y, const Batcher& batcher) const override { return batcher.on_stacks(y); }
  double flops(const Tensor&) const override { return 0; }
};

}  // namespace

Tensor stop_gradient(const Tensor& x) { return make_op<StopGradientOp>({x}); }
bool is_stop_gradient(const Tensor& x) { return op_as<StopGradientOp>(x) != nullptr; }

Tensor with_gradient(const Tensor& value, const Tensors& inputs, GradientRule rule) {
  Tensors all = {value};
  all.insert(all.end(), inputs.begin(), inputs.end());
  return make_op<CustomGradientOp>(std::move(all), std::move(rule));
}

bool is_custom_gradient(const Tensor& x) { return op_as<CustomGradientOp>(x) != nullptr; }

Tensor constrain(const Tensor& x, int64_t split_axis) { return make_op<ConstrainOp>({x}, split_axis); }

Tensors barrier(const Tensors& values) { return results_of(make_op<BarrierOp>(values)); }

}  // namespace ablate
