#include "ablate/traced/ops/call.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ablate/graph/inspect.h"
#include "ablate/traced/sealed.h"

namespace ablate {
namespace {

bool is_reference(const Json& argument) { return argument.contains("node"); }

Tensor literal_of(const HostArray& array) {
  if (array.dtype() == DType::kF32) return literal(array.values<float>());
  if (array.dtype() == DType::kI32) return literal(array.values<int32_t>());
  return literal(std::vector<int32_t>(array.values<uint8_t>().begin(), array.values<uint8_t>().end()));
}

Shape rows_shape(const Shape& shape) {
  return shape.empty() ? shape : Shape{element_count(shape) / std::max<int64_t>(shape.back(), 1), shape.back()};
}

}  // namespace

TracedValue& TracedPass::value_at(const Json& reference) {
  std::vector<TracedValue>& results = values[whole_number(reference.at("node"), 0, std::ssize(values) - 1)];
  return results[whole_number(reference.value("result", Json(0)), 0, std::ssize(results) - 1)];
}

Tensor TracedPass::tensor_of(TracedValue& value) const {
  if (value.tensor) return value.tensor;
  Tensor whole = value.stored ? literal_of(*value.stored) : host.parameter(*value.parameter);
  if (value.parameter != nullptr && value.parameter->frozen) whole = stop_gradient(whole);
  value.tensor = reshape(convert(whole, value.dtype), value.shape);
  return value.tensor;
}

OpCall::OpCall(TracedPass& pass, const Json& arguments, std::vector<TracedValue> results)
    : pass_(&pass), arguments_(&arguments), results_(std::move(results)) {}

Shape OpCall::shape(size_t result) const {
  return on_rows_ ? rows_shape(results_.at(result).shape) : results_.at(result).shape;
}

bool OpCall::has(const char* name) const { return arguments_->contains(name); }
bool OpCall::is_tensor(const char* name) const { return has(name) && is_reference(arguments_->at(name)); }
TracedValue& OpCall::value(const char* name) const { return pass_->value_at(arguments_->at(name)); }

std::vector<const TracedValue*> OpCall::operands() const {
  std::vector<const TracedValue*> found;
  for (const Json& argument : *arguments_) {
    for (const Json& each : argument.is_array() ? argument : Json::array({argument})) {
      if (is_reference(each)) found.push_back(&pass_->value_at(each));
    }
  }
  return found;
}

Tensor OpCall::part_of(TracedValue& value) const {
  Tensor part = pass_->tensor_of(value);
  // Indices and masks serve both parts.
  if (imaginary_ && is_float(value.dtype)) part = value.imaginary ? value.imaginary : zeros_like(part);
  return on_rows_ ? reshaped(part, rows_shape(value.shape)) : part;
}

Tensor OpCall::tensor(const char* name) const { return part_of(value(name)); }

Tensor OpCall::operand(const char* name, std::optional<DType> type) const {
  const DType wanted = type.value_or(dtype());
  if (imaginary_ && is_float(wanted) && !(is_tensor(name) && value(name).imaginary))
    return constant(0, wanted, is_tensor(name) ? value(name).shape : Shape());
  return is_tensor(name) ? convert(tensor(name), wanted) : filled(number(name), wanted);
}

Tensors OpCall::tensors(const char* name) const {
  Tensors found;
  for (const Json& each : arguments_->at(name))
    found.push_back(each.is_null() ? Tensor() : part_of(pass_->value_at(each)));
  return found;
}

double OpCall::number(const char* name) const {
  const Json& argument = arguments_->at(name);
  return pass_->sizes.value_of(argument.is_object() ? argument.at("formula") : argument);
}

// An open slice ends at the greatest int64.
int64_t OpCall::clamped(const Json& argument) const {
  const double number = pass_->sizes.value_of(argument.is_object() ? argument.at("formula") : argument);
  if (std::isnan(number)) fail("a size is not a number");
  return static_cast<int64_t>(std::clamp<double>(number, -INT32_MAX, INT32_MAX));
}

int64_t OpCall::integer(const char* name) const { return clamped(arguments_->at(name)); }

std::vector<int64_t> OpCall::integers(const char* name) const {
  if (!has(name)) return {};
  if (!arguments_->at(name).is_array()) return {integer(name)};
  std::vector<int64_t> numbers;
  for (const Json& each : arguments_->at(name)) numbers.push_back(clamped(each));
  return numbers;
}

std::string OpCall::text(const char* name) const { return arguments_->value(name, ""); }

int64_t OpCall::axis(const char* name) const { return axis_within(integer(name), std::ssize(value("self").shape)); }

Axes OpCall::axes(const char* name) const {
  const int64_t rank = std::ssize(value("self").shape);
  Axes chosen = integers(name);
  if (chosen.empty() || rank == 0) return axis_range(0, rank);
  for (int64_t& each : chosen) each = axis_within(each, rank);
  std::ranges::sort(chosen);
  return chosen;
}

Tensor OpCall::random_bits(const Shape& shape) const {
  const Json& draw = arguments_->at("draw");
  DrawSite site;
  site.name = draw.at("site");
  site.shape = pass_->sizes.shape_of(draw.at("shape"));
  for (const Json& size : draw.at("shape")) {
    using enum DrawSite::Axis;
    site.axes.push_back(size == "batch" ? kBatch : size == "length" ? kLength : kOther);
  }
  return reshaped(host().random_bits(site), shape);
}

OpCall OpCall::imaginary() const {
  OpCall other = *this;
  other.imaginary_ = true;
  return other;
}

OpCall OpCall::on_rows() const {
  const Shape whole = shape();
  bool has_matrix = false;
  for (const TracedValue* each : operands()) {
    const Shape& own = each->shape;
    const bool has_all_rows =
        own.size() == whole.size() && !own.empty() && std::equal(own.begin(), own.end() - 1, whole.begin());
    if (!has_all_rows && !own.empty() && rows_shape(own)[0] != 1) return *this;
    has_matrix |= has_all_rows && each->tensor && as_rows(each->tensor).rank() == 2;
  }
  OpCall other = *this;
  other.on_rows_ = has_matrix;
  return other;
}

Tensor before_reshapes(const Tensor& x) {
  Tensor source = x;
  while (is_reshape(source)) source = Tensor(source->inputs[0]);
  return source;
}

Tensor reshaped(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : reshape(before_reshapes(x), shape);
}

Tensor as_rows(const Tensor& x) {
  const Tensor source = before_reshapes(x);
  return x.rank() > 2 && source.rank() == 2 && source.dim(1) == x.dim(-1) ? source : x;
}

int64_t axis_within(int64_t axis, int64_t rank) {
  rank = std::max<int64_t>(rank, 1);
  if (axis < -rank || axis >= rank) fail("there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Tensor move_axis(const Tensor& x, int64_t from, int64_t to) {
  from = axis_within(from, x.rank());
  to = axis_within(to, x.rank());
  if (from == to) return x;
  Axes order = axis_range(0, x.rank());
  std::erase(order, from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  return (constant(0, DType::kI32, a) + constant(0, DType::kI32, b)).shape();
}

Tensor filled(double value, DType dtype, const Shape& shape) {
  if (!is_float(dtype)) value = std::isnan(value) ? 0 : std::clamp<double>(value, INT32_MIN, INT32_MAX);
  if (is_float(dtype) && std::isfinite(value)) value = std::clamp<double>(value, -FLT_MAX, FLT_MAX);
  return constant(value, dtype, shape);
}

}  // namespace ablate
