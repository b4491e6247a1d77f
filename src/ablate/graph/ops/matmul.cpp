#include <algorithm>

#include "ablate/graph/inspect.h"
#include "ablate/graph/printer.h"

namespace ablate {
namespace {

struct MatmulOp final : TensorOp {
  MatmulOp(Transposed its_transposed, DType its_result) : transposed(its_transposed), result(its_result) {}

  const char* name() const override { return "matmul"; }

  TensorType type(const Tensors& in) const override {
    const Tensor& a = in[0];
    const Tensor& b = in[1];
    if (a.rank() < 2 || a.rank() != b.rank() || a.dtype() != b.dtype() ||
        !std::equal(a.shape().begin(), a.shape().end() - 2, b.shape().begin()) ||
        a.dim(left() ? -2 : -1) != b.dim(right() ? -1 : -2)) {
      fail("matmul: cannot multiply {}{} by {}{}", a.describe(), left() ? " transposed" : "", b.describe(),
           right() ? " transposed" : "");
    }
    Shape shape(a.shape().begin(), a.shape().end() - 2);
    shape.push_back(a.dim(left() ? -1 : -2));
    shape.push_back(b.dim(right() ? -2 : -1));
    return {result, shape};
  }

  std::string print(const Tensor& y, Printer& printer) const override {
    const int64_t rows = y.rank() - 2;
    return printer.emit(
        "dot_general", y, y->inputs,
        strf("dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = {0}, rhs_batching_dimensions = {0}, "
             "lhs_contracting_dimensions = [{1}], rhs_contracting_dimensions = [{2}]>, {3}",
             shape_text(axis_range(0, rows)), left() ? rows : rows + 1, right() ? rows + 1 : rows,
             precision_text(y->inputs[0].dtype())));
  }

  Tensors gradient(const Tensor& y, const Tensor& grad) const override {
    using enum Transposed;
    const Tensor& a = y->inputs[0];
    const Tensor& b = y->inputs[1];
    const Tensor g = convert(grad, a.dtype());
    return {left() ? matmul(b, g, right() ? kBoth : kRight) : matmul(g, b, right() ? kNeither : kRight),
            right() ? matmul(g, a, left() ? kBoth : kLeft) : matmul(a, g, left() ? kNeither : kLeft)};
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    const Tensors& in = y->inputs;
    if (y.rank() > 2 || batcher.varies(in[1]) || left()) return batcher.on_stacks(y);
    // With shared weights, one tall product beats a batch of them.
    return reshape(matmul(batcher.flattened(in[0]), in[1], transposed, result), prepend(batcher.count(), y.shape()));
  }

  double flops(const Tensor& y) const override {
    const int64_t depth = y->inputs[0].dim(left() ? -2 : -1);
    return 2.0 * static_cast<double>(element_count(y.shape())) * static_cast<double>(depth);
  }

  bool left() const { return transposes_left(transposed); }
  bool right() const { return transposes_right(transposed); }

  Transposed transposed;
  DType result;
};

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed) { return matmul(a, b, transposed, a.dtype()); }

Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed, DType result) {
  return make_op<MatmulOp>({a, b}, transposed, result);
}

std::optional<Transposed> matmul_transposes(const Tensor& x) { return attribute_of(x, &MatmulOp::transposed); }

}  // namespace ablate
