#include <cmath>
#include <limits>

#include "ablate/base/kinds.h"
#include "ablate/graph/ops.h"
#include "ablate/optim/optimizer.h"

namespace ablate {
namespace {

// As torch.optim.Adafactor.
class Adafactor final : public Optimizer {
 public:
  void describe(Fields& fields) override {
    fields.add("train.adafactor.beta2_decay", beta2_decay_,
               "step t's share in the mean squared gradient is t to this power", {-10, 0});
    fields.add("train.adafactor.eps1", eps1_, "the least root of that mean; auto is float32's epsilon, 1.2e-7",
               {1e-18, 1});
    fields.add("train.adafactor.eps2", eps2_,
               "a step is train.lr times the tensor's root mean square, or times this if that is smaller");
    fields.add("train.adafactor.d", d_, "a tensor's update is clipped to this root mean square", {1});
  }

  std::string methods() const override {
    return "The optimizer is Adafactor, without momentum and with steps relative to each tensor's root mean square.";
  }

  Scalars scalars(int64_t step) const override {
    const auto count = static_cast<double>(step + 1);
    return {{"one_minus_beta2", std::pow(count, beta2_decay_)},
            {"highest_lr", 1 / std::sqrt(count)},
            {"eps1", eps1_.value_or(std::numeric_limits<float>::epsilon())},
            {"eps2", eps2_},
            {"d", d_}};
  }

  Tensor direction(ParameterStep& parameter) const override {
    const Tensor eps1 = parameter.scalar("eps1");
    const Tensor update = parameter.grad() * rsqrt(maximum(variance(parameter), eps1 * eps1));
    const Tensor size = maximum(root_mean_square(parameter.whole_weight()), parameter.scalar("eps2")) /
                        maximum(root_mean_square(update) / parameter.scalar("d"), 1);
    // The step's rate is at most 1 / √t. The decay's is not.
    const Tensor allowed = minimum(parameter.scalar("highest_lr") / parameter.scalar("lr"), 1);
    return parameter.with_weight_decay(update * (size * allowed));
  }

  bool keeps_zeros() const override { return true; }

 private:
  static Tensor root_mean_square(const Tensor& x) {
    return sqrt(sum(x * x) / static_cast<double>(element_count(x.shape())));
  }

  static Tensor mean_along(const Tensor& x, int64_t axis) { return sum(x, {axis}) / static_cast<double>(x.dim(axis)); }

  static Tensor running_mean(ParameterStep& parameter, const std::string& key, const Tensor& latest) {
    const Tensor before = parameter.state(key, latest.shape());
    Tensor after = before + (latest - before) * parameter.scalar("one_minus_beta2");
    parameter.set_state(key, after);
    return after;
  }

  // Of a matrix, or of a kernel's last two axes, only the means of the rows and of the columns are kept.
  static Tensor variance(ParameterStep& parameter) {
    const Tensor squares = parameter.grad() * parameter.grad();
    if (squares.rank() < 2) return running_mean(parameter, "variance", squares);
    const Tensor rows = running_mean(parameter, "row_var", mean_along(squares, -1));
    const Tensor columns = running_mean(parameter, "col_var", mean_along(squares, -2));
    const Tensor shares = rows / unsqueeze(maximum(mean(rows), parameter.scalar("eps1")), -1);
    return unsqueeze(shares, -1) * unsqueeze(columns, -2);
  }

  double beta2_decay_ = -0.8;
  std::optional<double> eps1_;
  double eps2_ = 1e-3;
  double d_ = 1;
};

}  // namespace

void add_adafactor_optimizer(Registry<Optimizer>& optimizers) { optimizers.add<Adafactor>("adafactor"); }

}  // namespace ablate
