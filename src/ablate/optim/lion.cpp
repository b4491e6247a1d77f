#include "ablate/base/kinds.h"
#include "ablate/graph/ops.h"
#include "ablate/optim/optimizer.h"

namespace ablate {
namespace {

// As optax.lion.
class Lion final : public Optimizer {
 public:
  void describe(Fields& fields) override {
    fields.add("train.beta1", beta1_, "Lion's share of the mean gradient in a step", {0, 0.999999});
    fields.add("train.beta2", beta2_, "Lion's decay of the mean gradient, which is 0.99 by default", {0, 0.999999});
  }
  std::string methods() const override {
    return strf("The optimizer is Lion, with betas of {} and {}.", beta1_, beta2_);
  }
  Scalars scalars(int64_t /*step*/) const override {
    return {{"one_minus_beta1", 1 - beta1_}, {"one_minus_beta2", 1 - beta2_}};
  }
  bool keeps_zeros() const override { return true; }
  std::optional<double> mup_exponent(ParameterGroup /*group*/, bool /*rows_grow*/) const override { return 1; }

  Tensor direction(ParameterStep& parameter) const override {
    const Tensor mean = parameter.state("mean");
    const Tensor change = parameter.grad() - mean;
    parameter.set_state("mean", mean + change * parameter.scalar("one_minus_beta2"));
    const Tensor blend = mean + change * parameter.scalar("one_minus_beta1");
    return parameter.with_weight_decay(convert(greater(blend, 0), DType::kF32) - convert(less(blend, 0), DType::kF32));
  }

 private:
  double beta1_ = 0.9;
  double beta2_ = 0.99;
};

}  // namespace

void add_lion_optimizer(Registry<Optimizer>& optimizers) { optimizers.add<Lion>("lion"); }

}  // namespace ablate
