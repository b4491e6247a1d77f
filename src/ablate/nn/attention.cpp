#include "ablate/nn/attention.h"

#include <algorithm>

#include "ablate/graph/attention_block.h"
#include "ablate/kernels/attention.h"
#include "ablate/nn/fused_attention.h"
#include "ablate/nn/linear.h"
#include "ablate/nn/positions.h"

namespace ablate {
namespace {

AttentionOptions cross_options(const Scope& at) {
  return {.dropout = at.options().dropout ? *at.config().attention_dropout : 0,
          .heads = {at.layer().heads.begin(), at.layer().heads.end()},
          .softcap = at.layer().mixer().is_self_attention() ? at.config().attention_softcap : 0};
}

AttentionOptions self_options(const Scope& at) {
  const LayerConfig& config = at.config();
  AttentionOptions options = cross_options(at);
  options.causal = at.is_causal();
  options.window = config.mixing->window();
  if (rule_of(config.position).biases_scores) options.slopes = alibi_slopes(at.layer().heads, config.heads);
  return options;
}

AttentionInputs inputs_of(const Scope& at, const HeadInputs& given, const AttentionOptions& options) {
  const Tokens& tokens = at.tokens();
  return {.rows = tokens.shape.rows,
          .queries = given.queries ? at.hook("queries", given.queries) : Tensor(),
          .keys = given.keys ? for_each_head(at.hook("keys", given.keys), at.layer()) : Tensor(),
          .values = for_each_head(at.hook("values", given.values), at.layer()),
          .segment_ids = tokens.segment_ids,
          .positions = tokens.positions,
          .dropout_keys = options.dropout > 0 ? (at / "weights").dropout_keys() : zeros_like(tokens.dropout_keys)};
}

struct HookedWeights {
  Tensor weights;
  bool edited;
};

HookedWeights hooked_weights(const Scope& at, const AttentionInputs& inputs, const AttentionOptions& options) {
  bool edited = false;
  const Tensor plain = attention_weights(inputs, options, [&](const Tensor& scores) {
    Tensor next = at.hook("scores", scores);
    edited = !is_same(next, scores);
    return next;
  });
  const Tensor weights = at.hook("weights", plain);
  return {weights, edited || !is_same(weights, plain)};
}

// Empty where the plain form is the best.
Tensor without_weights(const Scope& at, const AttentionInputs& inputs, const AttentionOptions& options) {
  // Up to here a row's weights are no larger than its other activations, and finding them twice would only cost time.
  constexpr int64_t kLongestPlainRow = 512;
  constexpr int64_t kBlock = 256;
  const ForwardOptions& forward = at.options();
  if (forward.fused_attention && can_fuse_attention(inputs, options)) {
    return fused_attention(inputs.queries, inputs.keys, inputs.values, at.tokens(),
                           {options.causal, options.dropout, at.layer().number, forward.forms.devices});
  }
  if (forward.forms.attention) return cpu_attention(inputs, options);
  if (!forward.forms.blocks || inputs.length() <= kLongestPlainRow) return {};
  return blockwise_attention(inputs, options, options.span(inputs.length()) <= kBlock ? kBlock / 2 : kBlock);
}

// This pass's queries against the keys and values of all passes. A cache is never repeated for a group's heads.
Tensor attend_to_cache(const Scope& at, const HeadInputs& given, const AttentionOptions& options) {
  const Layer& layer = at.layer();
  const bool grouped = given.queries && std::ssize(layer.heads) == layer.config.heads_per_group() * given.keys.dim(1);
  const auto to_keep = [&](const char* name, const Tensor& x) {
    return grouped ? at.hook(name, x) : for_each_head(at.hook(name, x), layer);
  };
  AttentionBlock block = AttentionBlock::whole({.rows = at.tokens().shape.rows,
                                                .queries = given.queries ? at.hook("queries", given.queries) : Tensor(),
                                                .keys = given.keys ? to_keep("keys", given.keys) : Tensor(),
                                                .values = to_keep("values", given.values),
                                                .segment_ids = at.tokens().segment_ids});
  if (block.keys) block.keys = append_to_cache(at, "keys", block.keys, 2);
  block.values = append_to_cache(at, "values", block.values, 2);
  block.key_segments = at.cache().tokens.segment_ids;
  block.offset = at.cache().filled;
  const Tensor weights = block.weights(options, [&](const Tensor& scores) { return at.hook("scores", scores); });
  return merge_heads(block.output(at.hook("weights", weights), options));
}

}  // namespace

Tensor split_heads(const Scope& at, const Tensor& x) { return reshape(x, {x.dim(0), -1, at.config().head_size}); }

Tensor for_each_head(const Tensor& shared, const Layer& layer) {
  if (shared.dim(1) == std::ssize(layer.heads)) return shared;
  const int64_t group_size = layer.config.heads_per_group();
  const std::vector<int64_t> groups = layer.kv_heads();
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

HeadInputs project_heads(const Scope& at, const Tensor& x, const Tensor& source) {
  const Units heads = at.layer().head_units();
  const Units shared = at.layer().kv_head_units();
  if (is_same(x, source)) {
    const Tensors all = linears(at, x, {{"value", shared}, {"query", heads}, {"key", shared}});
    return {split_heads(at, all[1]), split_heads(at, all[2]), split_heads(at, all[0])};
  }
  const Tensors both = linears(at, source, {{"value", shared}, {"key", shared}});
  return {split_heads(at, linear(at / "query", x, heads, Units::plain(x.dim(1)))), split_heads(at, both[1]),
          split_heads(at, both[0])};
}

Tensor attend(const Scope& at, const HeadInputs& inputs) {
  const SharedPrefixes& shared = at.options().shared;
  const auto turned = [&](const Tensor& x) { return x ? with_rotary_positions(at, shared.to_tokens(x)) : x; };
  const AttentionOptions options = self_options(at);
  const HeadInputs given = {turned(inputs.queries), turned(inputs.keys), shared.to_tokens(inputs.values)};
  if (at.is_cached()) return attend_to_cache(at, given, options);
  const AttentionInputs all = inputs_of(at, given, options);
  // A graph costs nothing until something reads it.
  const auto [weights, edited] = hooked_weights(at, all, options);
  const Tensor output = edited ? Tensor() : without_weights(at, all, options);
  return shared.to_stream(output ? output : attention_output(weights, all, options));
}

Tensor cross_attend(const Scope& at, const HeadInputs& inputs, const Tokens& source) {
  const AttentionOptions options = cross_options(at);
  AttentionInputs all = inputs_of(at, inputs, options);
  all.key_segment_ids = source.segment_ids;
  all.key_positions = source.positions;
  return attention_output(hooked_weights(at, all, options).weights, all, options);
}

Tensor attention_mask(const Scope& at) {
  return attention_mask(at.tokens().segment_ids, at.tokens().shape.rows, self_options(at));
}

Tensor MixerWithHeads::project(const Scope& at, const Tensor& heads) const {
  return linear(at / "output", heads, Units::plain(at.width()), at.layer().head_units());
}

}  // namespace ablate
