#pragma once

#include "ablate/optim/optimizer.h"

namespace ablate {

// As torch.optim.AdamW. Another optimizer may hold one, for some groups of parameters.
class AdamW final : public Optimizer {
 public:
  void describe(Fields& fields) override;
  std::string methods() const override;
  Scalars scalars(int64_t step) const override;
  Tensor direction(ParameterStep& parameter) const override;
  bool keeps_zeros() const override { return true; }
  std::optional<double> mup_exponent(ParameterGroup /*group*/, bool /*rows_grow*/) const override { return 1; }

 private:
  double beta1_ = 0.9;
  double beta2_ = 0.999;
  double epsilon_ = 1e-8;
};

}  // namespace ablate
