#include "ablate/nn/blocks/traced_block.h"

#include <algorithm>

#include "ablate/nn/linear.h"
#include "ablate/traced/build.h"
#include "ablate/traced/start.h"
#include "ablate/traced/tokenwise.h"

namespace ablate {
namespace {

bool is_depthwise(const TracedParameter& traced) { return traced.shape.size() > 2 && traced.shape[1] == 1; }

// A gain of shape [1, heads, 1, 1] or [heads, head_size] must not decay, nor be orthogonalized.
Parameter::Role role_of(const TracedGraph& graph, const TracedParameter& traced) {
  const Shape& shape = traced.shape;
  if (traced.name.ends_with("bias") || starts_as_a_gain(graph, traced)) return Parameter::Role::kVector;
  if (shape.size() == 2 && traced.name.ends_with("weight")) return Parameter::Role::kByAxes;
  if (std::ranges::count_if(shape, [](int64_t size) { return size > 1; }) < 2) return Parameter::Role::kVector;
  return is_depthwise(traced) && traced.name.ends_with("weight") ? Parameter::Role::kFilter : Parameter::Role::kByAxes;
}

// Our own depthwise filters start as PyTorch's do.
Init init_of(const TracedParameter& traced) {
  switch (traced.start) {
    case TracedStart::kMatrix: return Init::kNormal;
    case TracedStart::kFilter: return is_depthwise(traced) ? Init::kOwn : Init::kNormal;
    case TracedStart::kBias: return Init::kZeros;
    case TracedStart::kOwn: break;
  }
  return Init::kOwn;
}

Tensor traced_parameter(const Scope& at, const TracedGraph& graph, const TracedParameter& traced) {
  Parameter wanted;
  wanted.name = traced.name;
  for (const int64_t size : traced.shape.empty() ? Shape{1} : traced.shape) wanted.axes.push_back(Units::plain(size));
  wanted.init = init_of(traced);
  wanted.role = role_of(graph, traced);
  wanted.frozen = traced.frozen;
  wanted.is_buffer = traced.is_buffer;
  // The place is found from the whole name, since layers may share the parameter.
  wanted.own_start = [graph, name = traced.name](const Parameter& parameter, int64_t seed) {
    return graph.start(name, parameter.name.substr(0, parameter.name.size() - name.size() - 1), seed);
  };
  const Tensor tensor = at.parameter(std::move(wanted));
  return traced.shape.empty() ? reshape(tensor, {}) : tensor;
}

Tensor traced_linear(const Scope& at, const TracedGraph& graph, const TracedLinear& map, const Tensor& x) {
  constexpr std::string_view kWeight = ".weight";
  const std::string& name = map.weight->name;
  const Tensor weight = traced_parameter(at, graph, *map.weight);
  const Tensor bias = map.bias != nullptr ? traced_parameter(at, graph, *map.bias) : Tensor();
  const bool is_module = name.ends_with(kWeight);
  const Scope place = is_module ? at / name.substr(0, name.size() - kWeight.size()) : at;
  // An adapter's dropout needs a key for each row.
  return linear_with(place, x, weight, bias, /*adaptable=*/is_module && map.by_token);
}

}  // namespace

TracedBlock::TracedBlock(BlockRequest named, TracedGraph traced)
    : request(std::move(named)),
      graph(std::move(traced)),
      is_tokenwise(request.shape.size() == 3 && ablate::is_tokenwise(graph)) {}

bool TracedBlock::serves(const BlockRequest& other) const {
  return request.choice == other.choice && request.shape == other.shape &&
         std::ranges::includes(other.offered, request.offered);
}

Tensor build_block(const Scope& at, const TracedGraph& graph, const RowInputs& inputs) {
  const OpLabel named = at.label();
  const Scope inside = at.in_block(reshape(inputs.dropout_keys, {-1}));
  TracedHost host;
  host.parameter = [&](const TracedParameter& traced) { return traced_parameter(inside, graph, traced); };
  host.linear = [&](const TracedLinear& map, const Tensor& x) { return traced_linear(inside, graph, map, x); };
  const Tensor keys = reshape(inside.dropout_keys(), inputs.dropout_keys.shape());
  host.random_bits = [&](const DrawSite& site) { return paired_bits(site, {keys, inputs.positions}); };
  host.training = at.options().dropout;
  host.compute = at.options().compute;
  host.forms = at.options().forms;
  host.segment_ids = inputs.segment_ids;
  host.causal = at.is_causal();
  return build_traced(graph, {{"x", inputs.x}, {"mask", inputs.mask}, {"positions", inputs.positions}}, host);
}

Tensor run_traced_block(const Scope& at, const TracedBlock& block, BlockRows rows, const Tensor& x) {
  return in_rows(at, rows, to_f32(x), [&](const RowInputs& inputs) { return build_block(at, block.graph, inputs); });
}

}  // namespace ablate
