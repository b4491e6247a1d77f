#include "ablate/knockout/hooked_model.h"

#include <algorithm>

namespace ablate {
namespace {

const std::vector<int64_t>* numbered_units(const Architecture& model, int64_t stage, SiteKind kind) {
  return is_numbered(kind) ? &units_in(model.layers.at(stage - 1), kind) : nullptr;
}

// The layer whose values must reach this stage from an earlier one, or null.
const Layer* lender_before(const Architecture& model, int64_t stage) {
  if (stage == 0) return nullptr;
  const auto own = model.layers.begin() + stage - 1;
  const auto lender = std::find_if(model.layers.begin(), own, [](const Layer& layer) { return layer.lends_values; });
  const bool read =
      std::any_of(own, model.layers.end(), [](const Layer& layer) { return !layer.lent_kv_heads.empty(); });
  return lender != own && read ? &*lender : nullptr;
}

}  // namespace

int64_t stage_count(const Architecture& model) { return std::ssize(model.layers) + 1; }

int64_t stage_of(const Architecture& model, const Site& site) {
  return site.layer < 0 ? 0 : std::ranges::find(model.layers, site.layer, &Layer::number) - model.layers.begin() + 1;
}

int64_t unit_count(const Architecture& model, int64_t stage, SiteKind kind) {
  const auto* units = numbered_units(model, stage, kind);
  return units != nullptr ? std::ssize(*units) : 1;
}

UnitSpan units_of(const Architecture& model, const Site& site) {
  const auto* units = numbered_units(model, stage_of(model, site), site.kind);
  if (units == nullptr) return {0, 1};
  return {std::ranges::lower_bound(*units, site.first) - units->begin(),
          std::ranges::upper_bound(*units, site.last) - units->begin()};
}

std::string name_for(const char* role, SiteKind kind) { return strf("{}/{}", role, static_cast<int>(kind)); }

Tensor SiteValue::spread(const Tensor& each_unit) const {
  Shape repeated = each_unit.shape();
  repeated.push_back(value.dim(1) / each_unit.dim(-1));
  Shape flat = each_unit.shape();
  flat.back() = value.dim(1);
  return reshape(broadcast(each_unit, repeated, axis_range(0, each_unit.rank())), flat);
}

HookedModel::HookedModel(const Architecture& model, const BatchShape& shape, const ForwardOptions& options, Edit edit)
    : model_(model),
      edit_(std::move(edit)),
      transformer_(model, shape,
                   {.compute = options.compute,
                    .matrices = options.matrices,
                    .forms = options.forms,
                    .hook = [this](const HookPoint& point, const Tensor& value) { return at_point(point, value); }}) {}

Tensor HookedModel::state_input(const std::string& name, int64_t stage) const {
  const bool narrowed = stage == stage_count(model_) && stage > 1 && transformer_.last_rows();
  return input(name, DType::kF32,
               {narrowed ? batch().output_indices.dim(0) : batch().shape.tokens(), model_.config.width});
}

Tensor HookedModel::heads(int64_t stage, const Tensor& state) {
  attention_weights_ = {};
  if (const Layer* lender = lender_before(model_, stage); lender != nullptr && !transformer_.first_values()) {
    const Shape shape = {batch().shape.tokens(), std::ssize(lender->kv_heads()), lender->config.head_size};
    transformer_.first_values() = first_values_input_ = input(kFirstValues, DType::kF32, shape);
  }
  return stage == 0 ? Tensor() : transformer_.heads(model_.layers[stage - 1], state);
}

Tensor HookedModel::finish(int64_t stage, const Tensor& state, const Tensor& heads) {
  stage_ = stage;
  if (stage == 0) return transformer_.embed();
  const Tensor output = transformer_.finish_layer(model_.layers[stage - 1], state, heads);
  const Tensor added = output - (output_indices() ? take(state, output_indices()) : state);
  const Tensor replaced = edited(SiteKind::kLayer, added);
  // In this form, a row that is not replaced keeps its every bit.
  return &replaced.node() == &added.node() ? output : output + (replaced - added);
}

void HookedModel::output_state(Computation& computation, int64_t stage, const Tensor& state) {
  computation.output("state", state);
  if (lender_before(model_, stage + 1) != nullptr) computation.output(kFirstValues, transformer_.first_values());
}

Tensor HookedModel::at_point(const HookPoint& point, const Tensor& value) {
  const std::string_view name = point.name_in_layer();
  if (name == "embeddings.position") return edited(SiteKind::kPositionEmbedding, value);
  if (name == "attention.heads") return edited(SiteKind::kHead, value);
  if (name == "attention") return edited(SiteKind::kAttention, value);
  if (name == "ffn.neurons") return edited(SiteKind::kNeurons, value);
  if (name == "ffn.experts") return edited(SiteKind::kExpert, value);
  if (name == "ffn.shared") return edited(SiteKind::kSharedExperts, value);
  if (name == "ffn") return edited(SiteKind::kFfn, value);
  if (name == "attention.weights") attention_weights_ = value;
  return value;
}

Tensor HookedModel::edited(SiteKind kind, const Tensor& value) const {
  return edit_ ? edit_({kind, stage_, value, output_indices()}) : value;
}

Tensor HookedModel::output_indices() const {
  return stage_ > 0 && transformer_.narrows(model_.layers[stage_ - 1]) ? batch().output_indices : Tensor();
}

}  // namespace ablate
