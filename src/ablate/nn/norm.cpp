#include "ablate/nn/norm.h"

#include "ablate/graph/functions.h"
#include "ablate/kernels/norm.h"
#include "ablate/nn/blocks/python_block.h"
#include "ablate/nn/linear.h"

namespace ablate {
namespace {

struct NormKind {
  bool centre;
  bool has_gain;
};

Tensor normalized(const Scope& at, const Tensor& x, const Units& features, NormKind kind) {
  const LayerConfig& config = at.config();
  const bool has_bias = kind.centre && kind.has_gain && config.has(config.biases.norm);
  const Tensor gain = kind.has_gain ? at.parameter("weight", {features}, Init::kOnes) : Tensor();
  const Tensor bias = has_bias ? at.parameter("bias", {features}, Init::kZeros) : Tensor();
  if (at.options().forms.norm)
    return cpu_norm(to_f32(x), gain ? gain : constant(1, DType::kF32, {x.dim(1)}), bias, config.norm_epsilon,
                    kind.centre);
  const auto form = at.options().few_kernels ? normalize_in_one_pass : normalize;
  Tensor y = form(to_f32(x), config.norm_epsilon, kind.centre);
  if (gain) y = y * for_each_row(at, gain, x);
  return bias ? y + for_each_row(at, bias, x) : y;
}

}  // namespace

Tensor norm(const Scope& at, const Tensor& x) {
  const OpLabel named = at.label();
  if (const BlockChoice& own = at.config().blocks.norm; !own.empty())
    return at.hook(python_block(at, "model.blocks.norm", own, at.hook("input", x)));
  const auto of_kind = [&](bool centre) {
    return at.hook(normalized(at, at.hook("input", x), Units::plain(x.dim(1)), {centre, at.config().norm_gain}));
  };
  switch (at.config().norm) {
    case Norm::kLayer: return of_kind(true);
    case Norm::kRms: return of_kind(false);
    case Norm::kNone: break;
  }
  return x;
}

Tensor rms_norm(const Scope& at, const Tensor& x, const Units& group, bool has_gain) {
  const OpLabel named = at.label();
  const Tensor groups = reshape(at.hook("input", x), {-1, group.length()});
  return at.hook(reshape(normalized(at, groups, group, {.centre = false, .has_gain = has_gain}), x.shape()));
}

}  // namespace ablate
