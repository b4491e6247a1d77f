#include "ablate/train/optimizer.h"

#include <cmath>
#include <limits>
#include <map>

#include "ablate/graph/ops.h"

namespace ablate {
namespace {

// 1 - beta has its own entry, because float32 would lose most of its digits in the subtraction.
enum Setting : uint8_t {
  kRate,
  kDecay,
  kClip,
  kMomentum,
  kRest1,
  kRest2,
  kCorrection1,
  kCorrection2,
  kEpsilon,
  kSettings
};

Tensor setting(const Tensor& settings, Setting which) { return reshape(slice(settings, 0, which, which + 1), {}); }

Tensor unless_frozen(const Tensor& x, const Trainable& part) {
  return part.mask.empty() ? x : x * broadcast(literal(part.mask), x.shape(), {part.axis});
}

}  // namespace

std::vector<std::string> optimizer_slots(Optimizer optimizer) {
  if (optimizer == Optimizer::kSgd) return {"velocity"};
  return {"mean", "variance"};
}

Computation optimizer_step(Optimizer optimizer, const std::vector<Trained>& trained, int64_t devices,
                           int64_t weight_shards, Platform platform) {
  const auto state = [&](const std::string& prefix, const Parameter& parameter) {
    return input(prefix + parameter.name, DType::kF32, parameter.shape(), parameter.split_axis(weight_shards));
  };
  const Tensor all = input("step/settings", DType::kF32, {kSettings});
  // On an accelerator each sum is a launch or two, so gradients of one shape share theirs.
  std::map<Shape, Tensor> squares;
  Tensor total = constant(0, DType::kF32);
  for (const auto& [parameter, part] : trained) {
    const Tensor gradient = unless_frozen(state("gradient/", parameter), part);
    const Tensor own = gradient * gradient;
    if (platform == Platform::kCpu && devices == 1) {
      total = total + sum(own);
    } else {
      Tensor& alike = squares[own.shape()];
      alike = alike ? alike + own : own;
    }
  }
  for (const auto& [shape, alike] : squares) total = total + sum(alike);
  const Tensor length = sqrt(total);
  const Tensor shrink = minimum(setting(all, kClip) / (length + 1e-6), 1);

  Computation result{"update", devices};
  result.output("gradient_norm", length);
  for (const auto& [parameter, part] : trained) {
    const Tensor weight = state("", parameter);
    const Tensor gradient = unless_frozen(state("gradient/", parameter), part) * shrink;
    const auto with_decay = [&](const Tensor& x) {
      return parameter.decays() ? x + unless_frozen(weight, part) * setting(all, kDecay) : x;
    };
    Tensor direction;
    if (optimizer == Optimizer::kSgd) {
      const Tensor velocity = state("velocity/", parameter);
      direction = velocity * setting(all, kMomentum) + with_decay(gradient);
      result.update(velocity, direction);
    } else {
      const Tensor mean = state("mean/", parameter);
      const Tensor variance = state("variance/", parameter);
      const Tensor new_mean = mean + (gradient - mean) * setting(all, kRest1);
      const Tensor new_variance = variance + (gradient * gradient - variance) * setting(all, kRest2);
      result.update(mean, new_mean);
      result.update(variance, new_variance);
      direction = with_decay(new_mean * setting(all, kCorrection1) /
                             (sqrt(new_variance) * setting(all, kCorrection2) + setting(all, kEpsilon)));
    }
    result.update(weight, weight - direction * setting(all, kRate));
  }
  return result;
}

HostArray optimizer_settings(const TrainConfig& config, double lr, int64_t step) {
  std::vector<double> values(kSettings);
  values[kRate] = lr;
  values[kDecay] = config.weight_decay;
  values[kClip] = config.clip > 0 ? config.clip : std::numeric_limits<double>::infinity();
  values[kMomentum] = config.momentum;
  values[kRest1] = 1 - config.beta1;
  values[kRest2] = 1 - config.beta2;
  values[kCorrection1] = 1 / (1 - std::pow(config.beta1, step + 1));
  values[kCorrection2] = 1 / std::sqrt(1 - std::pow(config.beta2, step + 1));
  values[kEpsilon] = config.epsilon;
  return HostArray::vector(values).to_float32();
}

}  // namespace ablate
