#include "ablate/model/scope.h"

#include "ablate/graph/functions.h"
#include "ablate/kernels/norm.h"

namespace ablate {
namespace {

// x·Wᵀ in the compute type.
Tensor product(const Scope& at, const Tensor& x, const Tensor& weight) {
  const Tensor narrow = convert(x, at.options().compute);
  const Tensor narrow_weight = at.for_product(weight);
  Tensor y = matmul(narrow, narrow_weight, Transposed::kRight);
  if (!at.options().few_kernels) return y;
  // The product itself writes the weight's gradient in float32.
  return with_gradient(y, {narrow, weight, narrow_weight}, [](const Tensors& in, const Tensor&, const Tensor& g) {
    return Tensors{matmul(g, in[2]), matmul(g, in[0], Transposed::kLeft, in[1].dtype())};
  });
}

// A vector, once for each row of `x`. A GPU sums its gradient in a block for each 32 columns, which leaves most of the
// chip idle unless the rows are first summed in groups.
Tensor for_each_row(const Scope& at, const Tensor& vector, const Tensor& x) {
  constexpr int64_t kMostGroups = 32;
  constexpr int64_t kLeastRows = 32;
  Tensor rows = broadcast_to(vector, x.shape());
  int64_t groups = at.options().few_kernels ? std::min(kMostGroups, x.dim(0) / kLeastRows) : 1;
  while (groups > 1 && x.dim(0) % groups != 0) --groups;
  if (groups <= 1) return rows;
  return with_gradient(rows, {vector}, [groups](const Tensors&, const Tensor&, const Tensor& g) {
    return Tensors{sum(barrier({sum(reshape(g, {groups, -1, g.dim(1)}), {1})})[0], {0})};
  });
}

// Adding in float32 also makes the bias's gradient a float32 sum.
Tensor plus_bias(const Scope& at, const Tensor& y, const Tensor& bias) {
  return convert(to_f32(y) + for_each_row(at, bias, y), y.dtype());
}

}  // namespace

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
  inner.dropout_keys_ = take(batch().dropout_keys, tokens);
  return inner;
}

Tensor Scope::parameter(const std::string& name, std::vector<Units> axes, Init init) const {
  const std::string full = path_ + "." + name;
  auto& [parameter, tensor] = context_->parameters[full];
  if (!tensor) {
    parameter = {full, layer_, std::move(axes), init};
    tensor = input(full, DType::kF32, parameter.shape(), parameter.split_axis(options().weight_shards));
  }
  return tensor;
}

// Left to itself, the partitioner might move the activations to the weights instead.
Tensor Scope::for_product(const Tensor& weight) const {
  Tensor converted = convert(weight, options().compute);
  if (options().weight_shards == 1) return converted;
  // Else it would gather the float32 weight, and convert afterwards.
  if (converted.dtype() != weight.dtype() && is_input(weight))
    converted = constrain(converted, input_split_axis(weight));
  return constrain(converted, kReplicated);
}

Tensor Scope::hook(HookPoint point, const Tensor& value) const {
  return options().hook ? options().hook(point, layer_, value) : value;
}

Tensor Scope::dropout_keys() const {
  return hash_pair(dropout_keys_, static_cast<double>(Random(0).at(path_).bits() >> 32U));
}

Tensor Scope::dropout(const Tensor& x, double rate) const {
  if (!drops(rate)) return x;
  const OpLabel named = label();
  return ablate::dropout(x, hash_pair(unsqueeze(dropout_keys(), 1), iota(DType::kU32, {1, x.dim(1)}, 1)), rate);
}

Tensor linear(const Scope& at, const Tensor& x, const Units& outputs, const Units& inputs) {
  const OpLabel named = at.label();
  const Tensor y = inputs.length() == 0 ? constant(0, at.options().compute, {x.dim(0), outputs.length()})
                                        : product(at, x, at.parameter("weight", {outputs, inputs}, Init::kNormal));
  return at.config().bias ? plus_bias(at, y, at.parameter("bias", {outputs}, Init::kZeros)) : y;
}

Tensors linears(const Scope& at, const Tensor& x, const std::vector<std::pair<std::string, Units>>& layers) {
  const Units inputs = Units::plain(x.dim(1));
  Tensors results;
  if (!at.options().few_kernels) {
    for (const auto& [name, outputs] : layers) results.push_back(linear(at / name, x, outputs, inputs));
    return results;
  }
  Tensors weights;
  Tensors biases;
  for (const auto& [name, outputs] : layers) {
    weights.push_back((at / name).parameter("weight", {outputs, inputs}, Init::kNormal));
    if (at.config().bias) biases.push_back((at / name).parameter("bias", {outputs}, Init::kZeros));
  }
  Tensor all = product(at, x, concat(weights, 0));
  if (!biases.empty()) all = plus_bias(at, all, concat(biases, 0));
  for (int64_t first = 0; const Tensor& weight : weights) {
    results.push_back(slice(all, 1, first, first + weight.dim(0)));
    first += weight.dim(0);
  }
  return results;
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

}  // namespace ablate
