#include "ablate/library/layer_scope.h"

#include "ablate/library/errors.h"
#include "ablate/library/kind_keys.h"
#include "ablate/nn/linear.h"
#include "ablate/nn/norm.h"
#include "ablate/nn/positions.h"

namespace ablate {
namespace {

// `function` takes and gives [rows, features].
template <class Function>
Tensor on_last_axis(const Tensor& x, const Function& function) {
  if (x.rank() == 0) fail("{} has no axis -1", x.describe());
  const Tensor y = function(reshape(x, {-1, x.dim(-1)}));
  Shape shape = x.shape();
  shape.back() = y.dim(1);
  return to_f32(reshape(y, shape));
}

CustomBlock block_of(const KindInfo& kind, LayerFunction function) {
  return {kind.name,
          [kind, function = std::move(function)](const Scope& at, const Tensor& x, const Tensor& mask,
                                                 const std::vector<CustomKey>& keys) {
            return function(ProgramScope(at, mask, x.dim(0)), x, key_values(kind, keys));
          },
          keys_of_kind(kind, "model.")};
}

}  // namespace

// Other characters have a meaning in a parameter's name or an op's label.
Scope ProgramScope::below(const std::string& name) const {
  const auto is_plain = [](unsigned char c) { return (c < 0x80 && std::isalnum(c) != 0) || c == '_'; };
  if (name.empty() || !std::ranges::all_of(name, is_plain))
    fail("the name '{}' is not of letters, digits and '_'", name);
  return at_ / name;
}

const Scope& ProgramScope::as_mixer() const {
  if (!mask_) fail("it mixes tokens, which only a block in model.blocks.attention may, or a mixer");
  return at_;
}

Tensor ProgramScope::linear(const std::string& name, const Tensor& x, int64_t outputs) const {
  if (outputs < 1) fail("the linear map '{}' cannot have {} outputs", name, outputs);
  return on_last_axis(x, [&](const Tensor& rows) { return ablate::linear(below(name), rows, outputs); });
}

Tensor ProgramScope::norm(const std::string& name, const Tensor& x) const {
  return on_last_axis(x, [&](const Tensor& rows) { return ablate::norm(below(name), rows); });
}

Tensor ProgramScope::parameter(const std::string& name, const Shape& shape, Start start) const {
  if (shape.empty() || std::ranges::min(shape) < 1)
    fail("the parameter '{}' cannot have the shape {}; a single number has [1]", name, shape_text(shape));
  std::vector<Units> axes;
  axes.reserve(shape.size());
  for (const int64_t size : shape) axes.push_back(Units::plain(size));
  const Init init = start == Start::kNormal ? Init::kNormal : start == Start::kZeros ? Init::kZeros : Init::kOnes;
  Tensor value = below(name).parameter("weight", axes, init);
  if (value.shape() != shape) fail("the parameter '{}' has two shapes", name);
  return value;
}

Tensor ProgramScope::dropout(const std::string& name, const Tensor& x, double rate) const {
  if (x.rank() != 2 || x.dim(0) != tokens_) fail("dropout takes [tokens, features], not {}", x.describe());
  if (rate < 0 || rate >= 1) fail("a dropout rate must be at least 0 and below 1, not {}", rate);
  return below(name).dropout(x, rate);
}

Tensor ProgramScope::hook(const std::string& name, const Tensor& x) const { return below(name).hook(x); }

void ProgramScope::add_loss(const std::string& name, const Tensor& each_token) const {
  below(name).add_loss("loss", each_token);
}

Tensor ProgramScope::attention_mask() const {
  as_mixer();
  return mask_;
}

Tensor ProgramScope::positions() const { return as_mixer().tokens().positions; }

Tensor ProgramScope::rotate(const Tensor& x) const {
  if (x.rank() != 3 || x.dim(0) != tokens_) fail("rotate takes [tokens, heads, size], not {}", x.describe());
  if (rule_of(at_.config().position).rotates && x.dim(2) % 2 != 0)
    fail("rotary positions need an even size, not {}", x.dim(2));
  return with_rotary_positions(as_mixer(), x);
}

Tensor ProgramScope::position_bias() const { return ablate::position_bias(as_mixer()); }

void register_mixer(const KindInfo& kind, LayerFunction mixer) {
  with_standard_errors([&] { add_custom_mixer(block_of(kind, std::move(mixer))); });
}

void register_ffn(const KindInfo& kind, LayerFunction ffn) {
  with_standard_errors([&] { add_custom_ffn(block_of(kind, std::move(ffn))); });
}

}  // namespace ablate
