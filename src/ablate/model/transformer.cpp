#include "ablate/model/transformer.h"

#include <cmath>
#include <unordered_set>

#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/model/attention.h"
#include "ablate/model/custom_block.h"
#include "ablate/model/positions.h"
#include "ablate/model/vision.h"

namespace ablate {
namespace {

Tensor activate(const Tensor& x, Ffn kind) {
  switch (kind) {
    case Ffn::kRelu: return relu(x);
    case Ffn::kGeluTanh: return gelu_tanh(x);
    case Ffn::kSwiglu: return silu(x);
    default: return gelu(x);
  }
}

Tensor feed_forward(const Scope& at, const Tensor& x, const Units& neurons) {
  const OpLabel named = at.label();
  const Ffn kind = at.config().ffn;
  const Units width = Units::plain(x.dim(1));
  if (neurons.length() == 0) return linear(at / "down", x, width, neurons);
  const Tensor up = linear(at / "up", x, neurons, width);
  Tensor hidden = is_gated(kind) ? activate(linear(at / "gate", x, neurons, width), kind) * up : activate(up, kind);
  if (neurons.kind == Units::Kind::kNeurons) hidden = at.hook(HookPoint::kNeurons, hidden);
  return linear(at / "down", hidden, width, neurons);
}

// What a block reads. `at` names the block's norm.
Tensor enter_block(const Scope& at, const Tensor& x) {
  return at.config().norm_position == NormPosition::kPre ? norm(at, x) : x;
}

// The state after a block, whose `output` is empty if it was removed. A post-norm sits on the stream, so it stays.
Tensor leave_block(const Scope& at, Tensor x, const Tensor& output) {
  if (output) x = at.config().residual ? x + output : output;
  return at.config().norm_position == NormPosition::kPost ? norm(at, x) : x;
}

Tensor embedding_table(const Scope& at, int64_t rows) {
  return at.parameter("weight", {Units::plain(rows), Units::plain(at.config().width)}, Init::kNormal);
}

// Logits are float32 whatever the compute type.
Tensor output_layer(const Scope& at, const Tensor& x, Tensor weight, bool bias) {
  const OpLabel named = at.label();
  const Units outputs = Units::plain(at.model().outputs());
  if (!weight) weight = at.parameter("weight", {outputs, Units::plain(x.dim(1))}, Init::kNormal);
  const HeadBias asked = at.config().head.bias;
  const bool wanted = asked == HeadBias::kAuto ? at.config().bias : asked == HeadBias::kTrue;
  const OutputLayer layer = {convert(x, at.options().compute), at.for_product(weight),
                             bias && wanted ? at.parameter("bias", {outputs}, Init::kZeros) : Tensor()};
  at.note_output(layer);
  return layer.logits();
}

Tensor language_head(const Scope& root, Tensor x) {
  const Scope at = root / "head";
  const bool masked = root.model().task().masked;
  if (masked) x = norm(at / "transform_norm", activate(linear(at / "transform", x, x.dim(1)), at.config().ffn));
  const Tensor tied =
      at.config().tie_embeddings ? embedding_table(root / "embeddings.token", root.model().outputs()) : Tensor();
  return output_layer(at / "vocabulary", x, tied, masked);
}

Tensor task_head(const Scope& at, Tensor x) {
  const OpLabel named = at.label();
  const HeadConfig& head = at.config().head;
  if (head.pooler != Pooler::kNone && !labels_tokens(at.model().task())) {
    if (head.dropout_before_pooler) x = (at / "pooler").dropout(x, *head.dropout);
    x = to_f32(linear(at / "pooler", x, x.dim(1)));
    x = head.pooler == Pooler::kTanh ? tanh(x) : relu(x);
  }
  for (size_t i = 0; i < head.layers.size(); ++i) {
    const Scope layer = at / strf("layers.{}", i);
    x = gelu(linear(layer, layer.dropout(x, *head.dropout), head.layers[i]));
  }
  return output_layer(at / "output", (at / "output").dropout(x, *head.dropout), {}, true);
}

}  // namespace

Transformer::Transformer(const Architecture& model, const BatchShape& shape, ForwardOptions options)
    : context_{model, Batch(model, shape), std::move(options)} {}

Tensor Transformer::embed() {
  const Scope at = Scope(context_) / "embeddings";
  const OpLabel named = at.label();
  const ModelConfig& config = at.config();
  Tensor x = at.model().reads_images()
                 ? embed_patches(at)
                 : take(embedding_table(at / "token", at.model().task_spec.vocabulary), batch().ids);
  if (config.position == Position::kSinusoidal) x = x * std::sqrt(static_cast<double>(config.width));
  if (at.model().has_token_types()) x = x + take(embedding_table(at / "type", config.token_types), batch().types);
  if (at.model().adds_positions()) {
    const Tensor positions = config.position == Position::kSinusoidal
                                 ? sinusoidal_positions(batch().positions, config.width)
                                 : take(embedding_table(at / "position", config.max_positions),
                                        batch().positions + static_cast<double>(config.position_offset));
    x = x + at.hook(HookPoint::kPositionEmbedding, positions);
  }
  if (config.embedding_norm) x = norm(at / "norm", x);
  return at.dropout(x, *config.embedding_dropout);
}

Tensor Transformer::heads(const Layer& layer, const Tensor& x) {
  if (layer.heads.empty()) return {};
  const Scope at = Scope(context_).layer(layer.number);
  return attend(at / "attention", layer, enter_block(at / "attention_norm", x));
}

bool Transformer::narrows(const Layer& layer) const {
  return batch().output_indices && layer.number == context_.model.layers.back().number;
}

Tensor Transformer::finish_layer(const Layer& layer, const Tensor& x, const Tensor& heads) {
  const auto rows = [&](const Tensor& all) { return narrows(layer) ? take(all, batch().output_indices) : all; };
  const Scope at =
      (narrows(layer) ? Scope(context_).narrowed(batch().output_indices) : Scope(context_)).layer(layer.number);
  const OpLabel named = at.label();
  const ModelConfig& config = at.config();
  Tensor state = rows(x);

  Tensor mixed;
  if (layer.has_mixing) {
    const Scope block = at / "attention";
    if (!config.blocks.attention.empty()) {
      // It mixes all the tokens, also where the layer goes on with only some.
      const Scope whole = Scope(context_).layer(layer.number);
      mixed = rows(run_custom_block(config.blocks.attention, whole / "attention",
                                    enter_block(whole / "attention_norm", x), attention_mask(whole, layer)));
    } else if (layer.mixing == Mixing::kFfn) {
      mixed = feed_forward(block, enter_block(at / "attention_norm", state), Units::plain(config.ffn_width));
    } else {
      mixed = linear(block / "output", heads ? at.hook(HookPoint::kHeads, rows(heads)) : state,
                     Units::plain(config.width), head_units(at.model(), layer));
    }
    mixed = block.dropout(to_f32(at.hook(HookPoint::kAttention, mixed)),
                          config.dropout_after_attention ? config.dropout : 0);
  }
  state = leave_block(at / "attention_norm", state, mixed);

  Tensor fed;
  if (layer.has_ffn) {
    const Tensor entering = enter_block(at / "ffn_norm", state);
    fed = config.blocks.ffn.empty()
              ? feed_forward(at / "ffn", entering, {Units::Kind::kNeurons, config.ffn_width, layer.neurons})
              : run_custom_block(config.blocks.ffn, at / "ffn", entering);
    fed = (at / "ffn").dropout(to_f32(at.hook(HookPoint::kFfn, fed)), config.dropout);
  }
  return leave_block(at / "ffn_norm", state, fed);
}

Tensor Transformer::pool(const Tensor& x, Pooling pooling) const {
  const Batch& in = batch();
  if (pooling != Pooling::kMean)
    return take(x, pooling == Pooling::kFirst ? in.starts : in.starts + maximum(in.lengths - 1, 0));
  // A sum by product has a fixed order on every device, which a scatter has not.
  const Tensor members = convert(equal(iota(DType::kI32, {in.starts.dim(0), 1}, 0), in.segment_ids), DType::kF32);
  return matmul(members, x) / unsqueeze(convert(maximum(in.lengths, 1), DType::kF32), 1);
}

Tensor Transformer::read_out(const Tensor& x) {
  const Architecture& model = context_.model;
  const Scope root(context_);
  const OpLabel named("head");
  Tensor state = batch().output_indices && model.layers.empty() ? take(x, batch().output_indices) : x;
  if (model.has_final_norm()) state = norm(root / "final_norm", state);
  if (is_language_model(model.task())) return language_head(root, state);
  if (labels_tokens(model.task()))
    return task_head((batch().output_indices ? root.narrowed(batch().output_indices) : root) / "head", state);
  const Tensor pooled = batch().output_indices ? state : pool(state, Pooling::kMean);
  if (!model.task().has_head) return reshape(to_f32(pooled), {-1, model.outputs()});
  return task_head(root.narrowed(batch().starts) / "head", pooled);
}

Tensor Transformer::logits() {
  const Scope root(context_);
  if (context_.model.is_resnet()) return task_head(root.narrowed(batch().starts) / "head", resnet_features(root));
  Tensor x = embed();
  for (const Layer& layer : context_.model.layers) {
    const auto run = [&] { return finish_layer(layer, x, heads(layer, x)); };
    x = context_.options.recompute ? recompute(run) : run();
  }
  return read_out(x);
}

std::vector<std::pair<Parameter, Tensor>> Transformer::parameters_of(const Tensor& output) const {
  std::unordered_set<const Node*> reached;
  for (const Tensor& x : topological_order({output})) reached.insert(&x.node());
  std::vector<std::pair<Parameter, Tensor>> used;
  for (const auto& [name, parameter] : context_.parameters) {
    if (reached.contains(&parameter.second.node())) used.push_back(parameter);
  }
  return used;
}

}  // namespace ablate
