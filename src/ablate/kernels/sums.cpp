#include "ablate/kernels/sums.h"

#include <algorithm>
#include <numeric>

#include "ablate/graph/inspect.h"
#include "ablate/kernels/simd/rows.h"

namespace ablate {

Tensor cpu_sum(const Tensor& sum, const Axes& axes) {
  constexpr int64_t kWorthACall = 4096;
  const Tensor& x = sum->inputs[0];
  if (x.dtype() != DType::kF32 || element_count(x.shape()) < kWorthACall) return sum;
  if (is_square(x) && sum.rank() == 0) {
    return kernel_call("sum_of_squares", {x->inputs[0]}, {zeros_like(sum)}, {})[0];
  }
  if (x.rank() == 2 && axes == Axes{0}) return kernel_call("column_sums", {x}, {zeros_like(sum)}, {})[0];
  return sum;
}

void sum_columns(const float* x, int64_t rows, int64_t width, float* sums, bool adds, const Threads& threads) {
  const RowRuns runs(rows, width);
  std::vector<float> partial(runs.count() * width);
  threads.for_each(runs.count(), [&](int64_t run) {
    simd::add_rows(x + runs.begin(run) * width, runs.size(run), width, &partial[run * width]);
  });
  if (!adds) std::fill_n(sums, width, 0);
  simd::add_rows(partial.data(), runs.count(), width, sums);
}

void run_column_sums(const KernelCall& call) {
  const Buffer& x = call.inputs[0];
  sum_columns(x.as(), x.dim(0), x.dim(1), call.results[0].as(), false, call.threads);
}

void run_sum_of_squares(const KernelCall& call) {
  const Buffer& x = call.inputs[0];
  const RowRuns runs(x.size(), 1);
  std::vector<double> partial(runs.count());
  call.threads.for_each(runs.count(), [&](int64_t run) {
    partial[run] = simd::sum_of_squares(x.as() + runs.begin(run), runs.size(run));
  });
  *call.results[0].as() = static_cast<float>(std::accumulate(partial.begin(), partial.end(), 0.0));
}

}  // namespace ablate
