#include "ablate/model/attention.h"

#include <algorithm>
#include <cmath>

#include "ablate/graph/functions.h"
#include "ablate/model/fused_attention.h"
#include "ablate/model/positions.h"

namespace ablate {
namespace {

// [tokens, heads, size]
Tensor by_head(const Scope& at, const Tensor& projected, bool rotary) {
  const Tensor y = reshape(projected, {projected.dim(0), -1, at.config().head_size});
  return rotary ? rotate(y, at.batch().positions, at.config().rotary) : y;
}

// Gives each head the keys or values of its group.
Tensor for_each_head(const Tensor& shared, const Architecture& model, const Layer& layer) {
  if (shared.dim(1) == std::ssize(layer.heads)) return shared;
  const int64_t group_size = model.config.heads / model.config.kv_heads;
  const std::vector<int64_t> groups = model.kv_heads_of(layer.heads);
  const auto repeat = [&](const Tensor& x, int64_t times) {
    return reshape(broadcast(x, {x.dim(0), x.dim(1), times, x.dim(2)}, {0, 1, 3}), {x.dim(0), -1, x.dim(2)});
  };
  if (std::ssize(layer.heads) == group_size * std::ssize(groups)) return repeat(shared, group_size);
  Tensors parts;
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    const int64_t members =
        std::ranges::count_if(layer.heads, [&](int64_t head) { return head / group_size == groups[i]; });
    parts.push_back(repeat(slice(shared, 1, i, i + 1), members));
  }
  return concat(parts, 1);
}

// [rows, heads, positions, size]
Tensor by_row(const Tensor& x, const BatchShape& shape) {
  return transpose(reshape(x, {shape.rows, shape.row_length, x.dim(1), x.dim(2)}), {0, 2, 1, 3});
}

// Query minus key. An example is contiguous in its row, so places in the row serve as positions.
Tensor distances(const BatchShape& shape) {
  const Shape square = {shape.row_length, shape.row_length};
  return iota(DType::kI32, square, 0) - iota(DType::kI32, square, 1);
}

Tensor drop_weights(const Scope& at, const Layer& layer, const Tensor& weights) {
  const double rate = *at.config().attention_dropout;
  if (!at.drops(rate)) return weights;
  const BatchShape& shape = at.batch().shape;
  const std::vector<int32_t> numbers(layer.heads.begin(), layer.heads.end());
  const Tensor keys =
      hash_pair(reshape((at / "weights").noise(), {shape.rows, 1, -1, 1}), reshape(literal(numbers), {-1, 1, 1}));
  return dropout(weights, hash_pair(keys, reshape(at.batch().positions, {shape.rows, 1, 1, -1})), rate);
}

}  // namespace

Tensor visible(const Scope& at, const Layer& layer) {
  const BatchShape& shape = at.batch().shape;
  const Tensor& slots = at.batch().slots;
  Tensor allowed = equal(reshape(slots, {shape.rows, 1, -1, 1}), reshape(slots, {shape.rows, 1, 1, -1}));
  if (at.model().is_causal()) allowed = allowed & at_least(distances(shape), 0);
  if (layer.mixing == Mixing::kWindow)
    allowed = allowed & less(abs(distances(shape)), static_cast<double>(at.config().window));
  return allowed;
}

Units head_units(const Architecture& model, const Layer& layer) {
  return {Units::Kind::kHeads, model.config.heads, layer.heads, model.config.head_size};
}

Tensor attend(const Scope& at, const Layer& layer, const Tensor& x) {
  const OpLabel named = at.label();
  const Architecture& model = at.model();
  const ModelConfig& config = at.config();
  const BatchShape& shape = at.batch().shape;
  const Units shared = {Units::Kind::kKvHeads, config.kv_heads, model.kv_heads_of(layer.heads), config.head_size};
  const Tensors projected =
      layer.mixing == Mixing::kAverage
          ? linears(at, x, {{"value", shared}})
          : linears(at, x, {{"value", shared}, {"query", head_units(model, layer)}, {"key", shared}});
  const Tensor values = for_each_head(by_head(at, projected[0], false), model, layer);

  Tensor scores = constant(0, DType::kF32, {shape.rows, std::ssize(layer.heads), shape.row_length, shape.row_length});
  if (layer.mixing != Mixing::kAverage) {
    const bool rotary = config.position == Position::kRotary;
    const Tensor queries = by_head(at, projected[1], rotary);
    const Tensor keys = for_each_head(by_head(at, projected[2], rotary), model, layer);
    if (at.options().fused_attention && can_fuse_attention(model, layer, at.options().compute)) {
      const double rate = at.options().dropout ? *config.attention_dropout : 0;
      return fused_attention(queries, keys, values, at.batch(), {model.is_causal(), rate, layer.number});
    }
    scores = matmul(by_row(queries, shape), by_row(keys, shape), Transposed::kRight, DType::kF32) *
             (1 / std::sqrt(static_cast<double>(config.head_size)));
    if (config.position == Position::kAlibi) {
      scores = scores - reshape(alibi_slopes(layer.heads, config.heads), {-1, 1, 1}) *
                            convert(abs(distances(shape)), DType::kF32);
    }
  }
  const Tensor weights = at.hook(Point::kAttentionWeights, masked_softmax(scores, visible(at, layer)));
  const Tensor mixed = matmul(convert(drop_weights(at, layer, weights), values.dtype()), by_row(values, shape));
  return reshape(transpose(mixed, {0, 2, 1, 3}), {shape.tokens(), -1});
}

}  // namespace ablate
