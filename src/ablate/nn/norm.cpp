#include "ablate/nn/norm.h"

#include "ablate/graph/functions.h"
#include "ablate/kernels/norm.h"
#include "ablate/nn/linear.h"

namespace ablate {
namespace {

Tensor normalized(const Scope& at, const Tensor& x, bool centre) {
  const LayerConfig& config = at.config();
  const Units width = Units::plain(x.dim(1));
  if (at.options().forms.norm) {
    const Tensor bias = centre && config.bias ? at.parameter("bias", {width}, Init::kZeros) : Tensor();
    return cpu_norm(to_f32(x), at.parameter("weight", {width}, Init::kOnes), bias, config.norm_epsilon, centre);
  }
  const auto form = at.options().few_kernels ? normalize_in_one_pass : normalize;
  const auto learned = [&](const char* name, Init init) {
    return for_each_row(at, at.parameter(name, {width}, init), x);
  };
  const Tensor scaled = form(to_f32(x), config.norm_epsilon, centre) * learned("weight", Init::kOnes);
  return centre && config.bias ? scaled + learned("bias", Init::kZeros) : scaled;
}

}  // namespace

Tensor norm(const Scope& at, const Tensor& x) {
  const OpLabel named = at.label();
  switch (at.config().norm) {
    case Norm::kLayer: return at.hook(normalized(at, at.hook("input", x), true));
    case Norm::kRms: return at.hook(normalized(at, at.hook("input", x), false));
    case Norm::kNone: break;
  }
  return x;
}

}  // namespace ablate
