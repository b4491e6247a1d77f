#include "ablate/model/scope.h"

#include "ablate/graph/functions.h"

namespace ablate {

Scope Scope::operator/(const std::string& name) const {
  Scope inner = *this;
  inner.path_ = path_.empty() ? name : path_ + "." + name;
  return inner;
}

Scope Scope::layer(int64_t number) const {
  Scope inner = *this / strf("layers.{}", number);
  inner.layer_ = number;
  return inner;
}

Scope Scope::narrowed(const Tensor& tokens) const {
  Scope inner = *this;
  inner.noise_ = take(batch().noise, tokens);
  return inner;
}

Tensor Scope::parameter(const std::string& name, std::vector<Units> axes, Init init) const {
  const std::string full = path_ + "." + name;
  auto& [parameter, tensor] = pass_->parameters[full];
  if (!tensor) {
    parameter = {full, layer_, std::move(axes), init};
    tensor = input(full, DType::kF32, parameter.shape(), parameter.split_axis(options().weight_shards));
  }
  return tensor;
}

// Left to itself, the partitioner might move the activations to the weights instead.
Tensor Scope::for_product(const Tensor& weight) const {
  const Tensor converted = convert(weight, options().compute);
  return options().weight_shards > 1 ? constrain(converted, kReplicated) : converted;
}

Tensor Scope::hook(Point point, const Tensor& value) const {
  return options().hook ? options().hook(point, layer_, value) : value;
}

Tensor Scope::noise() const { return hash_pair(noise_, static_cast<double>(Random(0).at(path_).bits() >> 32U)); }

Tensor Scope::dropout(const Tensor& x, double rate) const {
  if (!drops(rate)) return x;
  const OpLabel named = label();
  return ablate::dropout(x, hash_pair(unsqueeze(noise(), 1), iota(DType::kU32, {1, x.dim(1)}, 1)), rate);
}

Tensor linear(const Scope& at, const Tensor& x, const Units& outputs, const Units& inputs) {
  const OpLabel named = at.label();
  const DType dtype = at.options().compute;
  Tensor y = inputs.length() == 0
                 ? constant(0, dtype, {x.dim(0), outputs.length()})
                 : matmul(convert(x, dtype), at.for_product(at.parameter("weight", {outputs, inputs}, Init::kNormal)),
                          Transposed::kRight);
  // Adding in float32 also makes the bias's gradient a float32 sum.
  if (at.config().bias) y = convert(widen(y) + at.parameter("bias", {outputs}, Init::kZeros), dtype);
  return y;
}

Tensor linear(const Scope& at, const Tensor& x, int64_t outputs) {
  return linear(at, x, Units::plain(outputs), Units::plain(x.dim(1)));
}

Tensor norm(const Scope& at, const Tensor& x) {
  const ModelConfig& config = at.config();
  if (config.norm == Norm::kNone) return x;
  const OpLabel named = at.label();
  const Units width = Units::plain(x.dim(1));
  const bool centre = config.norm == Norm::kLayer;
  const Tensor scaled = normalize(widen(x), config.norm_epsilon, centre) * at.parameter("weight", {width}, Init::kOnes);
  return centre && config.bias ? scaled + at.parameter("bias", {width}, Init::kZeros) : scaled;
}

}  // namespace ablate
