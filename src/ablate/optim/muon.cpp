#include <cmath>

#include "ablate/base/kinds.h"
#include "ablate/graph/ops.h"
#include "ablate/optim/adamw.h"

namespace ablate {
namespace {

// Brings the singular values of `matrix` near to 1. A row or column of zeros stays one.
Tensor newton_schulz(const Tensor& matrix, int64_t steps, DType dtype) {
  constexpr double kA = 3.4445;
  constexpr double kB = -4.7750;
  constexpr double kC = 2.0315;
  const auto wide = [](const Tensor& x) { return convert(x, DType::kF32); };
  const auto product = [](const Tensor& a, const Tensor& b) { return matmul(a, b, Transposed::kNeither, DType::kF32); };
  // The Gram matrix is that of the shorter side.
  const bool is_tall = matrix.dim(0) > matrix.dim(1);
  Tensor x = convert(matrix / maximum(sqrt(sum(matrix * matrix)), 1e-7), dtype);
  for (int64_t step = 0; step < steps; ++step) {
    const Tensor gram = matmul(x, x, is_tall ? Transposed::kLeft : Transposed::kRight);
    const Tensor polynomial = convert(wide(gram) * kB + product(gram, gram) * kC, dtype);
    x = convert(wide(x) * kA + (is_tall ? product(x, polynomial) : product(polynomial, x)), dtype);
  }
  return wide(x);
}

// As torch.optim.Muon for the hidden matrices, and AdamW for all else.
class Muon final : public Optimizer {
 public:
  void describe(Fields& fields) override {
    adamw_.describe(fields);
    fields.add("train.momentum", momentum_, "Muon's, which is 0.95 by default", {0, 0.999999});
    fields.add("train.muon.nesterov", nesterov_, "use Nesterov's momentum");
    fields.add("train.muon.ns_steps", ns_steps_, "Newton-Schulz iterations", {1, 99});
    fields.choice("train.muon.adjust_lr_fn", adjust_lr_, {"original", "match_rms_adamw", "spectral_unclamped"},
                  "how a matrix's shape scales its step, as in PyTorch; with match_rms_adamw, AdamW's rates suit it");
    fields.add("train.muon.lr_scale", lr_scale_,
               "the rate of the layers' matrices, as a multiple of train.lr; AdamW has train.lr for the embeddings, "
               "head and vectors");
  }

  std::string methods() const override {
    return "The optimizer is Muon for the layers' matrices, and AdamW for the embeddings, the head, biases and norms.";
  }

  Scalars scalars(int64_t step) const override {
    Scalars all = adamw_.scalars(step);
    all.insert({{"momentum", momentum_}, {"one_minus_momentum", 1 - momentum_}, {"lr_scale", lr_scale_}});
    return all;
  }

  Tensor direction(ParameterStep& parameter) const override {
    if (parameter.group() != ParameterGroup::kHidden) return adamw_.direction(parameter);
    const Tensor grad = parameter.grad();
    Tensor buffer = parameter.state("momentum");
    buffer = buffer + (grad - buffer) * parameter.scalar("one_minus_momentum");
    parameter.set_state("momentum", buffer);
    const Tensor update = nesterov_ ? grad + (buffer - grad) * parameter.scalar("momentum") : buffer;
    // A convolution's kernel has a row for each filter.
    const Tensor matrix = reshape(update, {update.dim(0), -1});
    const Tensor orthogonal = newton_schulz(matrix, ns_steps_, parameter.compute_dtype());
    const double ratio = lr_ratio(static_cast<double>(matrix.dim(0)), static_cast<double>(matrix.dim(1)));
    return parameter.with_weight_decay(reshape(orthogonal, update.shape()) * ratio) * parameter.scalar("lr_scale");
  }

  // An orthogonal step has the same effect at any width if it is scaled as √(rows / columns) is. This is how much
  // faster lr_ratio grows.
  std::optional<double> mup_exponent(ParameterGroup group, bool rows_grow) const override {
    if (group != ParameterGroup::kHidden) return adamw_.mup_exponent(group, rows_grow);
    switch (adjust_lr_) {
      case AdjustLr::kMatchRmsAdamW: return rows_grow ? 0.5 : 1;
      case AdjustLr::kOriginal: return rows_grow ? 0 : 0.5;
      case AdjustLr::kSpectralUnclamped: break;
    }
    return 0;
  }

 private:
  enum class AdjustLr : uint8_t { kOriginal, kMatchRmsAdamW, kSpectralUnclamped };

  double lr_ratio(double rows, double columns) const {
    switch (adjust_lr_) {
      case AdjustLr::kOriginal: return std::sqrt(std::max(1.0, rows / columns));
      case AdjustLr::kMatchRmsAdamW: return 0.2 * std::sqrt(std::max(rows, columns));
      case AdjustLr::kSpectralUnclamped: return std::sqrt(rows / columns);
    }
    fail("train.muon.adjust_lr_fn has no such value");
  }

  AdamW adamw_;
  double momentum_ = 0.95;
  bool nesterov_ = true;
  int64_t ns_steps_ = 5;
  AdjustLr adjust_lr_ = AdjustLr::kMatchRmsAdamW;
  double lr_scale_ = 1;
};

}  // namespace

void add_muon_optimizer(Registry<Optimizer>& optimizers) { optimizers.add<Muon>("muon"); }

}  // namespace ablate
