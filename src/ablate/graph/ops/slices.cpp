// The ops that cut or join tensors along an axis.

#include "ablate/graph/printer.h"

namespace ablate {
namespace {

struct AlongAxisOp : TensorOp {
  explicit AlongAxisOp(int64_t its_axis) : axis(its_axis) {}

  double flops(const Tensor&) const final { return 0; }

  TensorType resized(const Tensor& x, int64_t size) const { return {x.dtype(), with_entry(x.shape(), axis, size)}; }
  // `value` for this axis, and 0 for the others.
  std::string only_here(const Tensor& x, int64_t value) const {
    return array_text(with_entry(Axes(x.rank()), axis, value));
  }

  int64_t axis;
};

struct SliceOp final : AlongAxisOp {
  SliceOp(int64_t its_axis, int64_t its_begin, int64_t its_end)
      : AlongAxisOp(its_axis), begin(its_begin), end(its_end) {}

  const char* name() const override { return "slice"; }

  TensorType type(const Tensors& in) const override {
    if (begin < 0 || begin > end || end > in[0].dim(axis)) {
      fail("slice: {} to {} is outside axis {} of {}", begin, end, axis, in[0].describe());
    }
    return resized(in[0], end - begin);
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("slice", y, y->inputs,
                        strf("start_indices = {}, limit_indices = {}, strides = {}", only_here(y, begin),
                             array_text(with_entry(y.shape(), axis, end)), array_text(Axes(y.rank(), 1))));
  }

  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    return {pad(g, axis, begin, y->inputs[0].dim(axis) - end)};
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return slice(batcher.stacked(y->inputs[0]), axis + 1, begin, end);
  }

  int64_t begin;
  int64_t end;
};

struct PadOp final : AlongAxisOp {
  PadOp(int64_t its_axis, int64_t its_before, int64_t its_after)
      : AlongAxisOp(its_axis), before(its_before), after(its_after) {}

  const char* name() const override { return "pad"; }

  TensorType type(const Tensors& in) const override {
    if (before < 0 || after < 0) fail("pad: {} and {} must not be negative", before, after);
    return resized(in[0], before + in[0].dim(axis) + after);
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("pad", y, {y->inputs[0], printer.extra(constant(0, y.dtype()))},
                        strf("edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}",
                             only_here(y, before), only_here(y, after), only_here(y, 0)));
  }

  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    return {slice(g, axis, before, y.dim(axis) - after)};
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return pad(batcher.stacked(y->inputs[0]), axis + 1, before, after);
  }

  int64_t before;
  int64_t after;
};

struct ConcatOp final : AlongAxisOp {
  using AlongAxisOp::AlongAxisOp;

  const char* name() const override { return "concat"; }

  TensorType type(const Tensors& in) const override {
    int64_t total = 0;
    for (const Tensor& part : in) {
      if (part.rank() != in[0].rank() || part.type() != resized(in[0], part.dim(axis))) {
        fail("concat: {} and {} do not join on axis {}", in[0].describe(), part.describe(), axis);
      }
      total += part.dim(axis);
    }
    return resized(in[0], total);
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("concatenate", y, y->inputs, strf("dimension = {} : i64", axis));
  }

  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    Tensors parts;
    int64_t begin = 0;
    for (const Tensor& part : y->inputs) {
      parts.push_back(slice(g, axis, begin, begin + part.dim(axis)));
      begin += part.dim(axis);
    }
    return parts;
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return concat(batcher.stacked(y->inputs), axis + 1);
  }
};

// Its first two inputs are the whole and the start of a part.
struct DynamicOp : AlongAxisOp {
  using AlongAxisOp::AlongAxisOp;

  void check(const Tensors& in, int64_t size) const {
    if (in[1].type() != TensorType{DType::kI32, {}}) fail("{}: needs one i32, not {}", name(), in[1].describe());
    if (size < 0 || size > in[0].dim(axis))
      fail("{}: {} do not fit axis {} of {}", name(), size, axis, in[0].describe());
  }

  // StableHLO takes a start for each axis.
  Tensors with_starts(Tensors operands, const Tensor& y, Printer& printer) const {
    const Tensor zero = printer.extra(constant(0, DType::kI32));
    for (int64_t each = 0; each < y.rank(); ++each) operands.push_back(each == axis ? y->inputs[1] : zero);
    return operands;
  }
};

struct DynamicSliceOp final : DynamicOp {
  DynamicSliceOp(int64_t its_axis, int64_t its_size) : DynamicOp(its_axis), size(its_size) {}

  const char* name() const override { return "dynamic_slice"; }

  TensorType type(const Tensors& in) const override {
    check(in, size);
    return resized(in[0], size);
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("dynamic_slice", y, with_starts({y->inputs[0]}, y, printer),
                        "slice_sizes = " + array_text(y.shape()));
  }

  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    return {dynamic_update(zeros_like(y->inputs[0]), axis, y->inputs[1], g)};
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    const Tensor& start = y->inputs[1];
    if (batcher.varies(start)) return batcher.one_by_one(y);
    return dynamic_slice(batcher.stacked(y->inputs[0]), axis + 1, start, size);
  }

  int64_t size;
};

struct DynamicUpdateOp final : DynamicOp {
  using DynamicOp::DynamicOp;

  const char* name() const override { return "dynamic_update"; }

  TensorType type(const Tensors& in) const override {
    const Tensor& part = in[2];
    if (part.rank() != in[0].rank() || part.type() != resized(in[0], part.dim(axis))) {
      fail("dynamic_update: {} is no part of axis {} of {}", part.describe(), axis, in[0].describe());
    }
    check(in, part.dim(axis));
    return in[0].type();
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("dynamic_update_slice", y, with_starts({y->inputs[0], y->inputs[2]}, y, printer));
  }

  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    const Tensor& start = y->inputs[1];
    const Tensor& part = y->inputs[2];
    return {dynamic_update(g, axis, start, zeros_like(part)), {}, dynamic_slice(g, axis, start, part.dim(axis))};
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    const Tensors& in = y->inputs;
    if (batcher.varies(in[1])) return batcher.one_by_one(y);
    return make_op<DynamicUpdateOp>({batcher.stacked(in[0]), in[1], batcher.stacked(in[2])}, axis + 1);
  }
};

// An op that keeps the size does nothing.
Tensor unless_same_size(const Tensor& y) { return y.shape() == y->inputs[0].shape() ? y->inputs[0] : y; }

}  // namespace

Tensor slice(const Tensor& x, int64_t axis, int64_t begin, int64_t end) {
  return unless_same_size(make_op<SliceOp>({x}, checked_axis("slice", x, axis), begin, end));
}

Tensor pad(const Tensor& x, int64_t axis, int64_t before, int64_t after) {
  return unless_same_size(make_op<PadOp>({x}, checked_axis("pad", x, axis), before, after));
}

Tensor concat(const Tensors& parts, int64_t axis) {
  axis = checked_axis("concat", parts.at(0), axis);
  return parts.size() == 1 ? parts[0] : make_op<ConcatOp>(parts, axis);
}

Tensor dynamic_slice(const Tensor& x, int64_t axis, const Tensor& start, int64_t size) {
  return unless_same_size(make_op<DynamicSliceOp>({x, start}, checked_axis("dynamic_slice", x, axis), size));
}

Tensor dynamic_update(const Tensor& x, int64_t axis, const Tensor& start, const Tensor& part) {
  const Tensor y = make_op<DynamicUpdateOp>({x, start, part}, checked_axis("dynamic_update", x, axis));
  return part.shape() == x.shape() ? part : y;
}

}  // namespace ablate
