#include "ablate/model/attention.h"

#include <algorithm>

#include "ablate/graph/attention.h"
#include "ablate/kernels/attention.h"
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

AttentionOptions options_of(const Scope& at, const Layer& layer) {
  const ModelConfig& config = at.config();
  return {
      .causal = at.model().is_causal(),
      .window = layer.mixing == Mixing::kWindow ? config.window : 0,
      .slopes = config.position == Position::kAlibi ? alibi_slopes(layer.heads, config.heads) : std::vector<float>(),
      .dropout = at.options().dropout ? *config.attention_dropout : 0,
      .heads = {layer.heads.begin(), layer.heads.end()}};
}

// Empty where the plain form is the best.
Tensor without_weights(const Scope& at, const Layer& layer, const AttentionInputs& inputs,
                       const AttentionOptions& options) {
  // Up to here a row's weights are no larger than its other activations, and finding them twice would only cost time.
  constexpr int64_t kLongestPlainRow = 512;
  constexpr int64_t kBlock = 256;
  const ForwardOptions& forward = at.options();
  if (forward.fused_attention && can_fuse_attention(at.model(), layer, forward.compute)) {
    return fused_attention(inputs.queries, inputs.keys, inputs.values, at.batch(),
                           {options.causal, options.dropout, layer.number, forward.forms.devices});
  }
  if (forward.forms.attention) return cpu_attention(inputs, options);
  if (!forward.forms.blocks || inputs.length() <= kLongestPlainRow) return {};
  return blockwise_attention(inputs, options, options.span(inputs.length()) <= kBlock ? kBlock / 2 : kBlock);
}

}  // namespace

Tensor attention_mask(const Scope& at, const Layer& layer) {
  return attention_mask(at.batch().segment_ids, at.batch().shape.rows, options_of(at, layer));
}

Units head_units(const Architecture& model, const Layer& layer) {
  return {Units::Kind::kHeads, model.config.heads, layer.heads, model.config.head_size};
}

Tensor attend(const Scope& at, const Layer& layer, const Tensor& x) {
  const OpLabel named = at.label();
  const Architecture& model = at.model();
  const ModelConfig& config = at.config();
  const Units shared = {Units::Kind::kKvHeads, config.kv_heads, model.kv_heads_of(layer.heads), config.head_size};
  const Tensors projected =
      layer.mixing == Mixing::kAverage
          ? linears(at, x, {{"value", shared}})
          : linears(at, x, {{"value", shared}, {"query", head_units(model, layer)}, {"key", shared}});
  const AttentionOptions options = options_of(at, layer);
  AttentionInputs inputs = {
      .rows = at.batch().shape.rows,
      .values = for_each_head(by_head(at, projected[0], false), model, layer),
      .segment_ids = at.batch().segment_ids,
      .positions = at.batch().positions,
      .dropout_keys = options.dropout > 0 ? (at / "weights").dropout_keys() : zeros_like(at.batch().dropout_keys)};
  if (layer.mixing != Mixing::kAverage) {
    const bool rotary = config.position == Position::kRotary;
    inputs.queries = by_head(at, projected[1], rotary);
    inputs.keys = for_each_head(by_head(at, projected[2], rotary), model, layer);
  }
  // A graph costs nothing until something reads it.
  const Tensor plain = attention_weights(inputs, options);
  const Tensor weights = at.hook(HookPoint::kAttentionWeights, plain);
  const Tensor output = &weights.node() == &plain.node() ? without_weights(at, layer, inputs, options) : Tensor();
  return output ? output : attention_output(weights, inputs, options);
}

}  // namespace ablate
