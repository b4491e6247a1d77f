// Sorting finds only the indices. The values are gathered, and have their gradient from that.

#include <limits>

#include "ablate/graph/printer.h"
#include "ablate/graph/regions.h"

namespace ablate {
namespace {

// Puts all of its inputs in the order of the first.
struct SortOp final : TupleOp {
  SortOp(int64_t its_axis, SortOrder its_order) : axis(its_axis), order(its_order) {}

  const char* name() const override { return "sort"; }
  std::vector<TensorType> types(const Tensors& in) const override { return types_of(in); }

  // XLA has faster kernels for a lone comparison, and makes a top-k of it when only a slice is read.
  std::string print(const Tensor& y, Printer& printer) const override {
    Region precedes;
    for (const Tensor& x : y->inputs) {
      for (int side = 0; side < 2; ++side) precedes.arguments.push_back(region_argument({x.dtype(), {}}));
    }
    const auto compare = order == SortOrder::kAscending ? less_in_total_order : greater_in_total_order;
    precedes.results = {compare(precedes.arguments[0], precedes.arguments[1])};
    return printer.emit("sort", y, y->inputs, strf("dimension = {} : i64, is_stable = true", axis),
                        strf("({}) ", printer.print_region(precedes, "stablehlo")));
  }

  Tensors gradients(const Tensor& y, const Tensors&, const std::vector<bool>&) const override {
    fail_without_gradient(y);
  }

  Tensor batch(const Tensor& y, const Batcher& batcher) const override {
    return make_op<SortOp>(batcher.stacked(y->inputs), axis + 1, order);
  }

  double flops(const Tensor&) const override { return 0; }

  int64_t axis;
  SortOrder order;
};

// The total order would tell the two zeros apart, and put a NaN first or last by its sign.
Tensor sort_keys(const Tensor& x) {
  if (!is_float(x.dtype())) return x;
  return select(equal(x, x), select(equal(x, 0), 0, x), std::numeric_limits<double>::quiet_NaN());
}

}  // namespace

Tensor argsort(const Tensor& x, int64_t axis, SortOrder order) {
  axis = checked_axis("sort", x, axis);
  return results_of(make_op<SortOp>({sort_keys(x), iota(DType::kI32, x.shape(), axis)}, axis, order))[1];
}

Sorted sort(const Tensor& x, int64_t axis, SortOrder order) {
  const Tensor indices = argsort(x, axis, order);
  return {gather(x, axis, indices), indices};
}

Sorted top_k(const Tensor& x, int64_t k, int64_t axis) {
  axis = checked_axis("top_k", x, axis);
  if (k < 0 || k > x.dim(axis)) fail("top_k: axis {} of {} has not {} elements", axis, x.describe(), k);
  const Tensor indices = slice(argsort(x, axis, SortOrder::kDescending), axis, 0, k);
  return {gather(x, axis, indices), indices};
}

}  // namespace ablate
