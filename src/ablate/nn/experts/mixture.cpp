#include "ablate/nn/experts/mixture.h"

#include "ablate/graph/functions.h"
#include "ablate/nn/experts/groups.h"
#include "ablate/nn/linear.h"

namespace ablate {
namespace {

// What each expert adds to each token, side by side, with zeros where the token did not choose it.
Tensor each_experts_share(const ExpertGroups& groups, const Tensor& rows, const Tensor& is_chosen,
                          const Tensor& weights) {
  Tensor shares;
  for (int64_t choice = 0; choice < weights.dim(1); ++choice) {
    const Tensor added = to_f32(groups.of_choice(rows, choice)) * slice(weights, 1, choice, choice + 1);
    const Tensor part = select(transpose(slice(is_chosen, 1, choice, choice + 1), {0, 2, 1}), unsqueeze(added, 1), 0);
    shares = shares ? shares + part : part;
  }
  return reshape(shares, {weights.dim(0), -1});
}

Tensor routed_experts(const Scope& at, const Tensor& x) {
  const Layer& layer = at.layer();
  const int64_t experts = std::ssize(layer.experts);
  const Tensor logits = to_f32(linear(at / "router", x, layer.expert_units(), Units::plain(x.dim(1))));
  at.note_routing(logits);
  const Tensor choices = chosen_experts(layer, logits);
  const Tensor is_chosen = one_hot_choices(choices, experts);
  Tensor weights = sum(select(is_chosen, unsqueeze(softmax(logits), 1), 0), {2});
  if (layer.config.experts.norm_topk_prob) weights = weights / unsqueeze(sum(weights, {1}), 1);

  const ExpertGroups groups(choices, experts, at.options().forms);
  const Tensor rows = layer.ffn().forward(at.in_experts(groups), groups.dispatch(convert(x, at.options().compute)),
                                          Units::plain(layer.config.ffn_width));
  Tensor output = groups.combine(rows, weights);
  if (!at.options().hook && at.blocks().inserts.empty()) return output;
  // Only a program that reads or edits the shares computes them.
  const Tensor shares = each_experts_share(groups, rows, is_chosen, weights);
  const Tensor edited = at.hook("experts", shares);
  return is_same(edited, shares) ? output : output + sum(reshape(edited - shares, {x.dim(0), experts, -1}), {1});
}

}  // namespace

Tensor mixture_of_experts(const Scope& at, const Tensor& x) {
  const Layer& layer = at.layer();
  Tensor output = layer.experts.empty() ? constant(0, DType::kF32, x.shape()) : routed_experts(at, x);
  if (!layer.has_shared_experts) return output;
  // Their sum is one FFN with all their neurons.
  const Units neurons = Units::plain(layer.config.experts.shared * layer.config.ffn_width);
  return output + at.hook("shared", to_f32(layer.ffn().forward(at / "shared", x, neurons)));
}

Tensor chosen_experts(const Layer& layer, const Tensor& logits) {
  return top_k(logits, layer.active_experts()).indices;
}

Tensor one_hot_choices(const Tensor& choices, int64_t experts) {
  return equal(unsqueeze(choices, 2), iota(DType::kI32, {1, 1, experts}, 2));
}

}  // namespace ablate
