#include "ablate/optim/adamw.h"

#include <cmath>

#include "ablate/base/kinds.h"
#include "ablate/graph/ops.h"

namespace ablate {

void AdamW::describe(Fields& fields) {
  fields.add("train.beta1", beta1_, "AdamW's decay of the mean gradient", {0, 0.999999});
  fields.add("train.beta2", beta2_, "AdamW's decay of the mean squared gradient", {0, 0.999999});
  fields.add("train.epsilon", epsilon_, "added to AdamW's denominator", {1e-30, 1});
}

std::string AdamW::methods() const { return "The optimizer is AdamW."; }

// 1 - beta is found here, because float32 would lose most of its digits in the subtraction.
Optimizer::Scalars AdamW::scalars(int64_t step) const {
  return {{"one_minus_beta1", 1 - beta1_},
          {"one_minus_beta2", 1 - beta2_},
          {"bias_correction1", 1 / (1 - std::pow(beta1_, step + 1))},
          {"bias_correction2", 1 / std::sqrt(1 - std::pow(beta2_, step + 1))},
          {"epsilon", epsilon_}};
}

Tensor AdamW::direction(ParameterStep& parameter) const {
  const Tensor grad = parameter.grad();
  Tensor mean = parameter.state("mean");
  Tensor variance = parameter.state("variance");
  mean = mean + (grad - mean) * parameter.scalar("one_minus_beta1");
  variance = variance + (grad * grad - variance) * parameter.scalar("one_minus_beta2");
  parameter.set_state("mean", mean);
  parameter.set_state("variance", variance);
  const Tensor denominator = sqrt(variance) * parameter.scalar("bias_correction2") + parameter.scalar("epsilon");
  return parameter.with_weight_decay(mean * parameter.scalar("bias_correction1") / denominator);
}

void add_adamw_optimizer(Registry<Optimizer>& optimizers) { optimizers.add<AdamW>("adamw"); }

}  // namespace ablate
