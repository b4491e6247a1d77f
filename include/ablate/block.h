#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

// Blocks of your own, which a study names in model.blocks.attention or model.blocks.ffn. See docs/library.md.
namespace ablate {

// A float32 tensor in a graph that is yet to be compiled. It is cheap to copy, and its gradient follows by itself.
class Value {
 public:
  Value(double number);  // NOLINT(*-explicit-constructor)

  const std::vector<int64_t>& shape() const;
  // A negative axis counts from the end, here and below.
  int64_t dim(int64_t axis) const;

 private:
  friend struct ValueAccess;
  struct State;
  explicit Value(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

// These broadcast as NumPy does.
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value maximum(const Value& a, const Value& b);
Value minimum(const Value& a, const Value& b);
// `a` where `condition` is above 0, and else `b`.
Value where(const Value& condition, const Value& a, const Value& b);

Value operator-(const Value& x);
Value abs(const Value& x);
Value exp(const Value& x);
Value log(const Value& x);
Value sqrt(const Value& x);
Value sin(const Value& x);
Value cos(const Value& x);
Value tanh(const Value& x);
Value sigmoid(const Value& x);
Value relu(const Value& x);
Value gelu(const Value& x);
Value silu(const Value& x);
Value softmax(const Value& x);  // over the last axis
Value stop_gradient(const Value& x);

// The axis stays, with a size of 1.
Value sum(const Value& x, int64_t axis);
Value max(const Value& x, int64_t axis);

Value reshape(const Value& x, const std::vector<int64_t>& shape);  // one size may be -1
Value transpose(const Value& x, const std::vector<int64_t>& permutation);
Value slice(const Value& x, int64_t axis, int64_t begin, int64_t end);
Value concat(const std::vector<Value>& parts, int64_t axis);
// Products of the last two axes, in float32. The axes before them must agree.
Value matmul(const Value& a, const Value& b);

// The place in one layer where a block stands. A name is of letters, digits and '_'; in layer 0's FFN, the linear map
// "up" has the parameter layers.0.ffn.up.weight. One name is one parameter, however often it is asked for.
class BlockSite {
 public:
  enum class Start : uint8_t { kNormal, kZeros, kOnes };

  // The study's model.width, model.heads and model.ffn_width. `match: parameters` changes the last.
  int64_t width() const;
  int64_t heads() const;
  int64_t ffn_width() const;

  // These follow the study's model.bias, model.norm, model.init_std and train.precision, and act on the last axis.
  Value linear(const std::string& name, const Value& x, int64_t outputs) const;
  Value norm(const std::string& name, const Value& x) const;
  Value parameter(const std::string& name, const std::vector<int64_t>& shape, Start start = Start::kNormal) const;
  // Of [tokens, features], and only in training.
  Value dropout(const std::string& name, const Value& x, double rate) const;

  // Only in attention's place. Tokens are laid out as [rows, length], and a row holds several examples and padding.
  // This is [rows, length, length]: 1 where a token may see another, and 0 for another example's token, for a later
  // one in a decoder, and for one beyond the window of `model.mixing: window`. A token always sees itself.
  Value visible() const;

  // The study's model.position, which a block in attention's place must apply itself. Pass queries and keys, as
  // [tokens, heads, size], through the first; it changes nothing unless the positions are rotary. Add the second,
  // [rows, heads, length, length], to the scores; it is 0 unless they are ALiBi's.
  Value rotate(const Value& x) const;
  Value position_bias() const;

 private:
  friend struct ValueAccess;
  struct State;
  explicit BlockSite(const State& state) : state_(&state) {}

  const State* state_;
};

// From [tokens, width] to the same shape. The layer puts its norm, dropout and residual sum around it.
// It is called several times, from any thread and with any number of tokens, and must build the same thing each time.
using BlockFunction = std::function<Value(const BlockSite& site, const Value& x)>;

// Throws std::invalid_argument when the name is empty or taken.
void register_block(const std::string& name, BlockFunction block);

}  // namespace ablate
