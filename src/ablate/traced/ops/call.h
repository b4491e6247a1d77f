#pragma once

#include <optional>

#include "ablate/traced/build.h"
#include "ablate/traced/formula.h"

namespace ablate {

// One result of a node. A parameter or a constant gets its tensor only when an op reads it.
struct TracedValue {
  Shape shape;
  DType dtype = DType::kF32;
  Tensor tensor;     // or the real part
  Tensor imaginary;  // of a complex one
  const TracedParameter* parameter = nullptr;
  std::optional<HostArray> stored;
  bool is_learned = false;   // it follows from a parameter or from an input of floats, unlike a table of positions
  bool is_by_token = false;  // [batch, length, features], or [batch × length, features]
};

// What the ops of one pass over a program share.
struct TracedPass {
  const TracedHost& host;
  FreeSizes sizes;
  Tensor mask;                                   // the input of that name, if any
  std::vector<std::vector<TracedValue>> values;  // of the nodes so far

  TracedValue& value_at(const Json& reference);
  Tensor tensor_of(TracedValue& value) const;
};

// One node, as an op's rule sees it. Arguments have PyTorch's names, and one that was None is missing.
class OpCall {
 public:
  OpCall(TracedPass& pass, const Json& arguments, std::vector<TracedValue> results);

  // Of the results. A rule may give another shape with as many elements, and another type.
  Shape shape(size_t result = 0) const;
  DType dtype() const { return results_.at(0).dtype; }
  const std::vector<TracedValue>& results() const { return results_; }
  const TracedPass& pass() const { return *pass_; }
  const TracedHost& host() const { return pass_->host; }

  bool has(const char* name) const;
  bool is_tensor(const char* name) const;
  TracedValue& value(const char* name) const;
  // Of all tensors among the arguments.
  std::vector<const TracedValue*> operands() const;
  Tensor tensor(const char* name = "self") const;
  // A tensor or a number, in that type or else in the result's.
  Tensor operand(const char* name, std::optional<DType> type = {}) const;
  // None is an empty tensor.
  Tensors tensors(const char* name) const;

  double number(const char* name) const;
  double number_or(const char* name, double otherwise) const { return has(name) ? number(name) : otherwise; }
  int64_t integer(const char* name) const;
  std::vector<int64_t> integers(const char* name) const;
  bool flag(const char* name) const { return number_or(name, 0) != 0; }
  std::string text(const char* name) const;  // empty if missing
  // Of `self`, from 0.
  int64_t axis(const char* name = "dim") const;
  // All of them if it is missing or empty.
  Axes axes(const char* name = "dim") const;

  bool draws() const { return has("draw"); }
  // A random u32 for each element.
  Tensor random_bits(const Shape& shape) const;

  // The same call on the imaginary parts.
  OpCall imaginary() const;
  // The same call on [rows, features], if some operand is in that form already and the others allow it.
  OpCall on_rows() const;

 private:
  Tensor part_of(TracedValue& value) const;
  int64_t clamped(const Json& argument) const;

  TracedPass* pass_;
  const Json* arguments_;
  std::vector<TracedValue> results_;
  bool imaginary_ = false;
  bool on_rows_ = false;
};

// These keep a block's activations as [tokens, features] matrices, like the model's own.

// What `x` was reshaped from, or else `x`.
Tensor before_reshapes(const Tensor& x);
// A reshape that undoes earlier ones.
Tensor reshaped(const Tensor& x, const Shape& shape);
// The matrix that `x` was reshaped from, if it has the same last axis; or else `x`.
Tensor as_rows(const Tensor& x);

// From 0. A tensor without axes counts as having one.
int64_t axis_within(int64_t axis, int64_t rank);
Tensor move_axis(const Tensor& x, int64_t from, int64_t to);
// The shape that both broadcast to.
Shape broadcast_shape(const Shape& a, const Shape& b);
// With a number that the type can hold.
Tensor filled(double value, DType dtype, const Shape& shape = {});

}  // namespace ablate
