// The ops that combine the elements along axes.

#include <algorithm>
#include <limits>

#include "ablate/graph/inspect.h"
#include "ablate/graph/printer.h"

namespace ablate {
namespace {

struct ReduceOp : TensorOp {
  explicit ReduceOp(Axes its_axes) : axes(std::move(its_axes)) {}

  TensorType type(const Tensors& in) const final {
    Shape shape;
    for (const int64_t axis : kept_axes(in[0])) shape.push_back(in[0].dim(axis));
    return {in[0].dtype(), shape};
  }

  double flops(const Tensor&) const final { return 0; }

  Axes kept_axes(const Tensor& x) const {
    Axes kept = axis_range(0, x.rank());
    std::erase_if(kept, [&](int64_t axis) { return std::ranges::binary_search(axes, axis); });
    return kept;
  }

  // Spreads a result back over the axes that were removed from `x`.
  Tensor unreduce(const Tensor& reduced, const Tensor& x) const { return broadcast(reduced, x.shape(), kept_axes(x)); }

  std::string print_with(const char* combiner, double identity, const Tensor& y, Printer& printer) const {
    return printer.emit("reduce", y, {y->inputs[0], printer.extra(constant(identity, y.dtype()))},
                        "dimensions = " + array_text(axes), combiner_text(combiner, y.dtype()));
  }

  Axes axes;
};

struct SumOp final : ReduceOp {
  using ReduceOp::ReduceOp;

  const char* name() const override { return "sum"; }
  std::string print(const Tensor& y, Printer& printer) const override { return print_with("add", 0, y, printer); }
  Tensors gradient(const Tensor& y, const Tensor& g) const override { return {unreduce(g, y->inputs[0])}; }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return sum(batcher.stacked(y->inputs[0]), shifted(axes));
  }
};

struct MaxOp final : ReduceOp {
  using ReduceOp::ReduceOp;

  const char* name() const override { return "max"; }

  std::string print(const Tensor& y, Printer& printer) const override {
    const double lowest =
        is_float(y.dtype()) ? -std::numeric_limits<double>::infinity() : std::numeric_limits<int32_t>::min();
    return print_with("maximum", lowest, y, printer);
  }

  // Equal maxima share it.
  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    const Tensor& x = y->inputs[0];
    const Tensor wins = convert(equal(x, unreduce(y, x)), x.dtype());
    return {wins * unreduce(g / sum(wins, axes), x)};
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return max(batcher.stacked(y->inputs[0]), shifted(axes));
  }
};

struct CumsumOp final : TensorOp {
  CumsumOp(int64_t its_axis, bool its_from_end) : axis(its_axis), from_end(its_from_end) {}

  const char* name() const override { return "cumsum"; }

  TensorType type(const Tensors& in) const override {
    if (in[0].dtype() == DType::kBool) fail("cumsum: needs numbers, not {}", in[0].describe());
    return in[0].type();
  }

  // A window as long as the axis, which XLA knows for a scan and does not add up anew at each place.
  std::string print(const Tensor& y, Printer& printer) const override {
    std::vector<std::string> edges(y.rank(), "[0, 0]");
    edges[axis] = shape_text(with_entry({0, 0}, from_end ? 1 : 0, y.dim(axis) - 1));
    return printer.emit("reduce_window", y, {y->inputs[0], printer.extra(constant(0, y.dtype()))},
                        strf("window_dimensions = {}, padding = dense<[{}]> : tensor<{}x2xi64>",
                             array_text(with_entry(Axes(y.rank(), 1), axis, y.dim(axis))), join(edges), y.rank()),
                        combiner_text("add", y.dtype()));
  }

  Tensors gradient(const Tensor&, const Tensor& g) const override { return {make_op<CumsumOp>({g}, axis, !from_end)}; }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return make_op<CumsumOp>(batcher.stacked(y->inputs), axis + 1, from_end);
  }

  double flops(const Tensor&) const override { return 0; }

  int64_t axis;
  bool from_end;
};

}  // namespace

Tensor sum(const Tensor& x, Axes axes) {
  return axes.empty() ? x : make_op<SumOp>({x}, checked_axes("sum", x, std::move(axes)));
}

Tensor sum(const Tensor& x) { return sum(x, axis_range(0, x.rank())); }

std::optional<Axes> summed_axes(const Tensor& x) { return attribute_of<SumOp, Axes>(x, &SumOp::axes); }

Tensor max(const Tensor& x, Axes axes) {
  return axes.empty() ? x : make_op<MaxOp>({x}, checked_axes("max", x, std::move(axes)));
}

Tensor cumsum(const Tensor& x, int64_t axis) {
  axis = checked_axis("cumsum", x, axis);
  if (x.dim(axis) == 0) return x;
  const Tensor terms = byte_size(x.dtype()) == 2 ? convert(x, DType::kF32) : x;
  return convert(make_op<CumsumOp>({terms}, axis, false), x.dtype());
}

}  // namespace ablate
