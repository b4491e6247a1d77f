// The ops that have no inputs.

#include <bit>
#include <cmath>

#include "ablate/graph/inspect.h"
#include "ablate/graph/printer.h"
#include "ablate/graph/regions.h"

namespace ablate {
namespace {

class LeafOp : public TensorOp {
 public:
  explicit LeafOp(TensorType type) : type_(std::move(type)) {}

  TensorType type(const Tensors&) const final { return type_; }
  Tensors gradient(const Tensor&, const Tensor&) const final { return {}; }
  Tensor batch(const Tensor& y, const Batcher& batcher) const final { return batcher.stacked(y); }
  double flops(const Tensor&) const final { return 0; }

 private:
  TensorType type_;
};

struct InputOp final : LeafOp {
  InputOp(TensorType type, std::string its_port, int64_t its_split_axis)
      : LeafOp(std::move(type)), port(std::move(its_port)), split_axis(its_split_axis) {}

  const char* name() const override { return "input"; }
  std::string print(const Tensor& y, Printer& printer) const override { return printer.argument(y); }

  std::string port;
  int64_t split_axis;
};

struct ArgumentOp final : LeafOp {
  using LeafOp::LeafOp;

  const char* name() const override { return "argument"; }
  std::string print(const Tensor& y, Printer& printer) const override { return printer.names_of({y}); }
};

std::string number_text(double value, DType dtype) {
  if (dtype == DType::kBool) return value != 0 ? "true" : "false";
  if (!is_float(dtype)) return std::to_string(static_cast<int64_t>(value));
  if (std::isfinite(value)) return strf("{:.17e}", value);
  // MLIR spells infinities and NaN only as bits.
  if (dtype == DType::kF64) return strf("0x{:016X}", std::bit_cast<uint64_t>(value));
  if (dtype == DType::kF16) return std::isnan(value) ? "0x7E00" : value < 0 ? "0xFC00" : "0x7C00";
  return strf("0x{:X}", std::bit_cast<uint32_t>(static_cast<float>(value)) >> (dtype == DType::kBF16 ? 16U : 0U));
}

struct ConstantOp final : LeafOp {
  ConstantOp(TensorType type, double its_value) : LeafOp(std::move(type)), value(its_value) {}

  const char* name() const override { return "constant"; }
  std::string print(const Tensor& y, Printer& printer) const override {
    if (y.rank() > 0) {
      return printer.emit("broadcast_in_dim", y, {printer.extra(constant(value, y.dtype()))},
                          "broadcast_dimensions = array<i64>");
    }
    return printer.emit("constant", y, {},
                        strf("value = dense<{}> : {}", number_text(value, y.dtype()), type_text(y.type())));
  }

  double value;
};

struct LiteralOp final : LeafOp {
  template <class Element>
  LiteralOp(DType dtype, std::span<const Element> values)
      : LeafOp({dtype, {std::ssize(values)}}), bytes(std::as_bytes(values).begin(), std::as_bytes(values).end()) {}

  const char* name() const override { return "literal"; }
  std::string print(const Tensor& y, Printer& printer) const override {
    std::string hex;
    for (const std::byte byte : bytes) hex += strf("{:02X}", static_cast<unsigned char>(byte));
    return printer.emit("constant", y, {}, strf("value = dense<\"0x{}\"> : {}", hex, type_text(y.type())));
  }

  std::vector<std::byte> bytes;
};

struct IotaOp final : LeafOp {
  IotaOp(TensorType type, int64_t its_axis) : LeafOp(std::move(type)), axis(its_axis) {}

  const char* name() const override { return "iota"; }
  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("iota", y, {}, strf("iota_dimension = {} : i64", axis));
  }

  int64_t axis;
};

const InputOp& as_input(const Tensor& x) {
  if (!is_input(x)) fail("{} comes from {}, and is not an input", x.describe(), op_name(x));
  return *op_as<InputOp>(x);
}

}  // namespace

Tensor input(std::string name, DType dtype, Shape shape, int64_t split_axis) {
  return make_op<InputOp>({}, TensorType{dtype, std::move(shape)}, std::move(name), split_axis);
}

bool is_input(const Tensor& x) { return op_as<InputOp>(x) != nullptr; }
const std::string& input_name(const Tensor& x) { return as_input(x).port; }
int64_t input_split_axis(const Tensor& x) { return as_input(x).split_axis; }

Tensor region_argument(TensorType type) { return make_op<ArgumentOp>({}, std::move(type)); }
bool is_argument(const Tensor& x) { return op_as<ArgumentOp>(x) != nullptr; }

Tensor constant(double value, DType dtype, Shape shape) {
  return make_op<ConstantOp>({}, TensorType{dtype, std::move(shape)}, value);
}

Tensor zeros_like(const Tensor& x) { return constant(0, x.dtype(), x.shape()); }

std::optional<double> constant_value(const Tensor& x) { return attribute_of(x, &ConstantOp::value); }

Tensor literal(std::span<const float> values) { return make_op<LiteralOp>({}, DType::kF32, values); }
Tensor literal(std::span<const int32_t> values) { return make_op<LiteralOp>({}, DType::kI32, values); }

Tensor iota(DType dtype, Shape shape, int64_t axis) {
  if (axis < 0) axis += std::ssize(shape);
  return make_op<IotaOp>({}, TensorType{dtype, std::move(shape)}, axis);
}

}  // namespace ablate
