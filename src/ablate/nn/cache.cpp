#include "ablate/nn/cache.h"

#include "ablate/nn/blocks/python_block.h"
#include "ablate/nn/scope.h"

namespace ablate {

Cache::Cache(const Tokens& added, int64_t places) : filled(input(kCacheFilled, DType::kI32, {})) {
  const int64_t rows = added.shape.rows;
  const auto all_places = [&](const std::string& name, const Tensor& each_token) {
    const Tensor before = input(kCachePrefix + name, DType::kI32, {rows, places}, 0);
    Tensor after = dynamic_update(before, 1, filled, reshape(each_token, {rows, -1}));
    states[name] = {before, after};
    return after;
  };
  const Tensor is_token = all_places("is_token", convert(at_least(added.segment_ids, 0), DType::kI32));
  tokens.shape = {rows, places, rows};
  tokens.positions = reshape(all_places("positions", added.positions), {-1});
  tokens.segment_ids = reshape(select(greater(is_token, 0), iota(DType::kI32, {rows, places}, 0), -1), {-1});
  tokens.dropout_keys = constant(0, DType::kU32, {rows * places});
}

Tensor append_to_cache(const Scope& at, const std::string& name, const Tensor& added, int64_t axis) {
  Shape shape = added.shape();
  shape.at(axis) = at.cache().length();
  Tensor all = dynamic_update(at.state(name, shape, added.dtype()), axis, at.cache().filled, added);
  at.set_state(name, all);
  return all;
}

Tensor with_prefix(const Scope& at, const Tensor& x,
                   const std::function<Tensor(const Scope&, const Tensor&)>& function) {
  if (!at.is_cached()) return function(at, x);
  const BatchShape& added = at.tokens().shape;
  const Tensor inputs = append_to_cache(at, "inputs", reshape(x, {added.rows, added.row_length, -1}), 1);
  const Tensor mixed = function(at.over_whole_cache(), reshape(inputs, {-1, x.dim(1)}));
  const Tensor by_row = reshape(mixed, {added.rows, at.cache().length(), -1});
  return reshape(dynamic_slice(by_row, 1, at.cache().filled, added.row_length), {added.tokens(), -1});
}

Tensor mix_with_prefix(const Mixer& mixer, const Scope& at, const Tensor& x) {
  if (mixer.keeps_state() && !inserts_at_scores(at)) return mixer.mix(at, x);
  return with_prefix(at, x, [&](const Scope& whole, const Tensor& all) { return mixer.mix(whole, all); });
}

}  // namespace ablate
