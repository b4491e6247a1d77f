#include "ablate/base/kinds.h"
#include "ablate/graph/ops.h"
#include "ablate/optim/optimizer.h"

namespace ablate {
namespace {

// As torch.optim.SGD.
class Sgd final : public Optimizer {
 public:
  void describe(Fields& fields) override { fields.add("train.momentum", momentum_, "SGD's momentum", {0, 0.999999}); }
  std::string methods() const override { return "The optimizer is SGD."; }
  Scalars scalars(int64_t /*step*/) const override { return {{"momentum", momentum_}}; }
  bool keeps_zeros() const override { return true; }

  Tensor direction(ParameterStep& parameter) const override {
    Tensor velocity =
        parameter.state("velocity") * parameter.scalar("momentum") + parameter.with_weight_decay(parameter.grad());
    parameter.set_state("velocity", velocity);
    return velocity;
  }

 private:
  double momentum_ = 0.9;
};

}  // namespace

void add_sgd_optimizer(Registry<Optimizer>& optimizers) { optimizers.add<Sgd>("sgd"); }

}  // namespace ablate
