#include "ablate/nn/scope.h"

#include "ablate/base/random.h"
#include "ablate/graph/functions.h"

namespace ablate {

std::string_view HookPoint::name_in_layer() const {
  if (layer < 0) return name;
  const size_t dot = name.find('.', name.find('.') + 1);
  return dot == std::string::npos ? "" : std::string_view(name).substr(dot + 1);
}

Scope::Scope(ForwardContext& context, const LayerConfig& config)
    : context_(&context), config_(&config), dropout_keys_(context.tokens.dropout_keys) {}

Scope::Scope(ForwardContext& context, const Layer& layer) : Scope(context, layer.config) {
  layer_ = &layer;
  path_ = strf("layers.{}", layer.number);
}

Scope Scope::operator/(const std::string& name) const {
  Scope inner = *this;
  inner.path_ = path_.empty() ? name : path_ + "." + name;
  return inner;
}

Scope Scope::narrowed(const Tensor& tokens) const {
  Scope inner = *this;
  inner.rows_ = tokens;
  inner.dropout_keys_ = take(context_->tokens.dropout_keys, tokens);
  return inner;
}

const Layer& Scope::layer() const {
  if (layer_ == nullptr) fail("'{}' is not in a layer", path_);
  return *layer_;
}

Tensor Scope::parameter(const std::string& name, std::vector<Units> axes, Init init) const {
  const std::string full = path_ + "." + name;
  auto& [parameter, tensor] = context_->parameters[full];
  if (!tensor) {
    parameter = {full, layer_ != nullptr ? layer_->number : -1, std::move(axes), init};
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

Tensor Scope::hook(const Tensor& value) const {
  if (!options().hook) return value;
  Tensor next = options().hook({path_, layer_ != nullptr ? layer_->number : -1, rows_}, value);
  if (!next || next.shape() != value.shape())
    fail("the hook on {} must give {}, not {}", path_, value.describe(), next ? next.describe() : "nothing");
  return next;
}

void Scope::add_loss(const std::string& name, const Tensor& each_row) const {
  const Shape rows = {rows_ ? rows_.dim(0) : tokens().shape.tokens()};
  if (each_row.shape() != rows)
    fail("the loss '{}' needs a value for each token, {}, not {}", name, shape_text(rows), each_row.describe());
  context_->losses.push_back({(*this / name).path_, each_row, static_cast<bool>(rows_)});
}

const Cache& Scope::cache() const {
  if (!context_->cache) fail("'{}' has no cache", path_);
  return *context_->cache;
}

Tensor Scope::state(const std::string& name, const Shape& shape, DType dtype) const {
  const std::string full = path_ + "." + name;
  if (!context_->cache || context_->cache->states.contains(full)) fail("the state '{}' needs a cache to itself", full);
  Tensor before = input("cache/" + full, dtype, shape);
  context_->cache->states[full] = {before, before};
  return before;
}

void Scope::set_state(const std::string& name, const Tensor& next) const {
  const std::string full = path_ + "." + name;
  if (!context_->cache || !context_->cache->states.contains(full)) fail("the state '{}' was never read", full);
  context_->cache->states[full].after = next;
}

Scope Scope::over_whole_cache() const {
  Scope whole = *this;
  whole.whole_cache_ = true;
  whole.dropout_keys_ = cache().tokens.dropout_keys;
  return whole;
}

Tensor Scope::dropout_keys() const {
  return hash_pair(dropout_keys_, static_cast<double>(Random(0).at(path_).bits() >> 32U));
}

Tensor Scope::dropout(const Tensor& x, double rate) const {
  if (!options().dropout || rate <= 0) return x;
  const OpLabel named = label();
  return ablate::dropout(x, hash_pair(unsqueeze(dropout_keys(), 1), iota(DType::kU32, {1, x.dim(1)}, 1)), rate);
}

}  // namespace ablate
