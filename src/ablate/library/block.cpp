#include "ablate/block.h"

#include "ablate/library/errors.h"
#include "ablate/library/layer_scope.h"
#include "ablate/nn/custom_block.h"

namespace ablate {

struct Value::State {
  Tensor tensor;
};

struct BlockSite::State {
  ProgramScope at;
};

struct ValueAccess {
  static const Tensor& tensor_of(const Value& value) { return value.state_->tensor; }
  static Value value_of(const Tensor& tensor) {
    return Value(std::make_shared<const Value::State>(Value::State{to_f32(tensor)}));
  }

  static Tensor run(const BlockFunction& block, const Scope& at, const Tensor& x, const Tensor& attention_mask) {
    const BlockSite::State site = {{at, attention_mask, x.dim(0)}};
    return tensor_of(block(BlockSite(site), value_of(x)));
  }
};

namespace {

const Tensor& in(const Value& value) { return ValueAccess::tensor_of(value); }

Value out(const Tensor& tensor) { return ValueAccess::value_of(tensor); }

int64_t axis_of(const Value& x, int64_t axis) {
  const int64_t rank = in(x).rank();
  if (axis < -rank || axis >= rank) fail("{} has no axis {}", in(x).describe(), axis);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace

Value::Value(double number) : Value(out(constant(number, DType::kF32))) {}
Value::Value(std::shared_ptr<const State> state) : state_(std::move(state)) {}
const std::vector<int64_t>& Value::shape() const { return state_->tensor.shape(); }
int64_t Value::dim(int64_t axis) const { return shape()[axis_of(*this, axis)]; }

Value operator+(const Value& a, const Value& b) { return out(in(a) + in(b)); }
Value operator-(const Value& a, const Value& b) { return out(in(a)-in(b)); }
Value operator*(const Value& a, const Value& b) { return out(in(a)*in(b)); }
Value operator/(const Value& a, const Value& b) { return out(in(a) / in(b)); }
Value maximum(const Value& a, const Value& b) { return out(maximum(in(a), in(b))); }
Value minimum(const Value& a, const Value& b) { return out(minimum(in(a), in(b))); }
Value where(const Value& condition, const Value& a, const Value& b) {
  return out(select(greater(in(condition), 0), in(a), in(b)));
}

Value operator-(const Value& x) { return out(-in(x)); }
Value abs(const Value& x) { return out(abs(in(x))); }
Value exp(const Value& x) { return out(exp(in(x))); }
Value log(const Value& x) { return out(log(in(x))); }
Value sqrt(const Value& x) { return out(sqrt(in(x))); }
Value sin(const Value& x) { return out(sin(in(x))); }
Value cos(const Value& x) { return out(cos(in(x))); }
Value tanh(const Value& x) { return out(tanh(in(x))); }
Value sigmoid(const Value& x) { return out(sigmoid(in(x))); }
Value relu(const Value& x) { return out(relu(in(x))); }
Value gelu(const Value& x) { return out(gelu(in(x))); }
Value silu(const Value& x) { return out(silu(in(x))); }
Value softmax(const Value& x) { return out(softmax(in(x))); }
Value stop_gradient(const Value& x) { return out(stop_gradient(in(x))); }

Value sum(const Value& x, int64_t axis) { return out(unsqueeze(sum(in(x), {axis_of(x, axis)}), axis_of(x, axis))); }
Value max(const Value& x, int64_t axis) { return out(unsqueeze(max(in(x), {axis_of(x, axis)}), axis_of(x, axis))); }

Value reshape(const Value& x, const std::vector<int64_t>& shape) { return out(reshape(in(x), shape)); }
Value transpose(const Value& x, const std::vector<int64_t>& permutation) {
  Axes axes;
  for (const int64_t axis : permutation) axes.push_back(axis_of(x, axis));
  return out(transpose(in(x), axes));
}
Value slice(const Value& x, int64_t axis, int64_t begin, int64_t end) {
  return out(slice(in(x), axis_of(x, axis), begin, end));
}
Value concat(const std::vector<Value>& parts, int64_t axis) {
  if (parts.empty()) fail("concat needs at least one value");
  Tensors tensors;
  for (const Value& part : parts) tensors.push_back(in(part));
  return out(concat(tensors, axis_of(parts.front(), axis)));
}
Value matmul(const Value& a, const Value& b) { return out(matmul(in(a), in(b))); }

int64_t BlockSite::width() const { return state_->at.width(); }
int64_t BlockSite::heads() const { return state_->at.heads(); }
int64_t BlockSite::ffn_width() const { return state_->at.ffn_width(); }

Value BlockSite::linear(const std::string& name, const Value& x, int64_t outputs) const {
  return out(state_->at.linear(name, in(x), outputs));
}

Value BlockSite::norm(const std::string& name, const Value& x) const { return out(state_->at.norm(name, in(x))); }

Value BlockSite::parameter(const std::string& name, const std::vector<int64_t>& shape, Start start) const {
  return out(state_->at.parameter(name, shape, static_cast<LayerScope::Start>(start)));
}

Value BlockSite::dropout(const std::string& name, const Value& x, double rate) const {
  return out(state_->at.dropout(name, in(x), rate));
}

Value BlockSite::visible() const {
  const Tensor allowed = state_->at.attention_mask();
  return out(convert(reshape(allowed, {allowed.dim(0), allowed.dim(2), allowed.dim(3)}), DType::kF32));
}

Value BlockSite::rotate(const Value& x) const { return out(state_->at.rotate(in(x))); }
Value BlockSite::position_bias() const { return out(state_->at.position_bias()); }

void register_block(const std::string& name, BlockFunction block) {
  with_standard_errors([&] {
    add_custom_block({name, [function = std::move(block)](const Scope& at, const Tensor& x, const Tensor& mask,
                                                          const std::vector<CustomKey>& /*keys*/) {
                        return ValueAccess::run(function, at, x, mask);
                      }});
  });
}

}  // namespace ablate
