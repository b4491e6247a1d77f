// The ops that read or add at indices: of whole rows, or of single elements along an axis.

#include "ablate/graph/printer.h"

namespace ablate {
namespace {

void check_row_indices(const char* name, const Tensor& rows, const Tensor& indices) {
  if (rows.rank() < 1 || indices.rank() != 1 || indices.dtype() != DType::kI32) {
    fail("{}: needs rows and a vector of i32, not {} and {}", name, rows.describe(), indices.describe());
  }
}

// Indices into the members' tables laid end to end.
Tensor flat_indices(const Tensor& indices, int64_t rows, const Batcher& batcher) {
  return reshape(batcher.stacked(indices) + iota(DType::kI32, {batcher.count(), 1}, 0) * static_cast<double>(rows),
                 {-1});
}

// Adds the first input of `y` to zeros, at the second.
std::string print_scatter(const Tensor& y, const std::string& dimensions, Printer& printer) {
  return printer.emit("scatter", y, {printer.extra(zeros_like(y)), y->inputs[1], y->inputs[0]},
                      strf("scatter_dimension_numbers = #stablehlo.scatter<{}>", dimensions),
                      combiner_text("add", y.dtype()));
}

struct TakeOp final : TensorOp {
  const char* name() const override { return "take"; }

  TensorType type(const Tensors& in) const override {
    check_row_indices(name(), in[0], in[1]);
    return {in[0].dtype(), with_entry(in[0].shape(), 0, in[1].dim(0))};
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("gather", y, y->inputs,
                        strf("dimension_numbers = #stablehlo.gather<offset_dims = {}, collapsed_slice_dims = [0], "
                             "start_index_map = [0], index_vector_dim = 1>, slice_sizes = {}",
                             shape_text(axis_range(1, y.rank())), array_text(with_entry(y.shape(), 0, 1))));
  }

  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    return {scatter_add(g, y->inputs[1], y->inputs[0].dim(0))};
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    const Tensor& table = y->inputs[0];
    const Tensor& indices = y->inputs[1];
    return reshape(batcher.varies(table) ? take(batcher.flattened(table), flat_indices(indices, table.dim(0), batcher))
                                         : take(table, batcher.flattened(indices)),
                   prepend(batcher.count(), y.shape()));
  }

  double flops(const Tensor&) const override { return 0; }
};

struct ScatterRowsOp final : TensorOp {
  explicit ScatterRowsOp(int64_t its_count) : count(its_count) {}

  const char* name() const override { return "scatter_add"; }

  TensorType type(const Tensors& in) const override {
    check_row_indices(name(), in[0], in[1]);
    if (in[0].dim(0) != in[1].dim(0)) {
      fail("scatter_add: {} has not one row for each of {}", in[0].describe(), in[1].describe());
    }
    return {in[0].dtype(), with_entry(in[0].shape(), 0, count)};
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    return print_scatter(y,
                         strf("update_window_dims = {}, inserted_window_dims = [0], "
                              "scatter_dims_to_operand_dims = [0], index_vector_dim = 1",
                              shape_text(axis_range(1, y.rank()))),
                         printer);
  }

  Tensors gradient(const Tensor& y, const Tensor& g) const override { return {take(g, y->inputs[1])}; }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return reshape(scatter_add(batcher.flattened(y->inputs[0]), flat_indices(y->inputs[1], count, batcher),
                               batcher.count() * count),
                   prepend(batcher.count(), y.shape()));
  }

  double flops(const Tensor&) const override { return 0; }

  int64_t count;
};

// The other axes are StableHLO's batching dimensions, along which the partitioner can split the op.
struct ElementIndexOp : TensorOp {
  explicit ElementIndexOp(int64_t its_axis) : axis(its_axis) {}

  double flops(const Tensor&) const final { return 0; }

  void check(const Tensor& x, const Tensor& indices, int64_t size) const {
    if (indices.type() != TensorType{DType::kI32, with_entry(x.shape(), axis, size)}) {
      fail("{}: {} are not i32 indices along axis {} of {}", name(), indices.describe(), axis, x.describe());
    }
  }

  std::string other_axes(const Tensor& y) const {
    Axes others = axis_range(0, y.rank());
    std::erase(others, axis);
    return shape_text(others);
  }

  int64_t axis;
};

// It moves an index that is outside the axis to the nearest end, where `gather` then puts 0.
struct GatherOp final : ElementIndexOp {
  using ElementIndexOp::ElementIndexOp;

  const char* name() const override { return "gather"; }

  TensorType type(const Tensors& in) const override {
    check(in[0], in[1], in[1].rank() == in[0].rank() ? in[1].dim(axis) : 0);
    return {in[0].dtype(), in[1].shape()};
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    return printer.emit("gather", y, y->inputs,
                        strf("dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [{0}], "
                             "operand_batching_dims = {1}, start_indices_batching_dims = {1}, "
                             "start_index_map = [{0}], index_vector_dim = {2}>, slice_sizes = {3}",
                             axis, other_axes(y), y.rank(), array_text(Axes(y.rank(), 1))));
  }

  Tensors gradient(const Tensor& y, const Tensor& g) const override {
    return {scatter_add(g, axis, y->inputs[1], y->inputs[0].dim(axis))};
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return make_op<GatherOp>(batcher.stacked(y->inputs), axis + 1);
  }
};

struct ScatterElementsOp final : ElementIndexOp {
  ScatterElementsOp(int64_t its_axis, int64_t its_size) : ElementIndexOp(its_axis), size(its_size) {}

  const char* name() const override { return "scatter_add_along_axis"; }

  TensorType type(const Tensors& in) const override {
    check(in[0], in[1], in[0].dim(axis));
    if (size < 0) fail("scatter_add: the size {} must not be negative", size);
    return {in[0].dtype(), with_entry(in[0].shape(), axis, size)};
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    return print_scatter(y,
                         strf("inserted_window_dims = [{0}], input_batching_dims = {1}, "
                              "scatter_indices_batching_dims = {1}, scatter_dims_to_operand_dims = [{0}], "
                              "index_vector_dim = {2}",
                              axis, other_axes(y), y.rank()),
                         printer);
  }

  Tensors gradient(const Tensor& y, const Tensor& g) const override { return {gather(g, axis, y->inputs[1])}; }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return make_op<ScatterElementsOp>(batcher.stacked(y->inputs), axis + 1, size);
  }

  int64_t size;
};

}  // namespace

Tensor take(const Tensor& table, const Tensor& indices) { return make_op<TakeOp>({table, indices}); }

Tensor scatter_add(const Tensor& rows, const Tensor& indices, int64_t count) {
  return make_op<ScatterRowsOp>({rows, indices}, count);
}

Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices) {
  axis = checked_axis("gather", x, axis);
  // As in PyTorch, the indices may cover only the start of the other axes.
  Tensor covered = x;
  for (int64_t other = 0; other < x.rank() && indices.rank() == x.rank(); ++other) {
    if (other != axis && indices.dim(other) < x.dim(other)) covered = slice(covered, other, 0, indices.dim(other));
  }
  const Tensor values = make_op<GatherOp>({covered, indices}, axis);
  return select(at_least(indices, 0) & less(indices, static_cast<double>(x.dim(axis))), values, 0);
}

Tensor scatter_add(const Tensor& values, int64_t axis, const Tensor& indices, int64_t size) {
  return make_op<ScatterElementsOp>({values, indices}, checked_axis("scatter_add", values, axis), size);
}

}  // namespace ablate
