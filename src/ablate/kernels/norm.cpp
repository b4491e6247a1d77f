#include "ablate/kernels/norm.h"

#include <algorithm>
#include <array>
#include <bit>

#include "ablate/kernels/simd/rows.h"

namespace ablate {
namespace {

// Both kernels take x and the weight first, and have the same settings.
simd::NormRows norm_rows(const KernelCall& call, const RowRuns& runs, int64_t run) {
  const Buffer& x = call.inputs[0];
  return {.x = x.as() + runs.begin(run) * x.dim(1),
          .weight = call.inputs[1].as(),
          .rows = runs.size(run),
          .width = x.dim(1),
          .epsilon = static_cast<float>(std::bit_cast<double>(call.settings[0])),
          .centre = call.settings[1] != 0};
}

}  // namespace

Tensor cpu_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon, bool centre) {
  const std::array<int64_t, 2> settings = {std::bit_cast<int64_t>(epsilon), centre ? 1 : 0};
  const Tensors inputs = {x, weight, bias ? bias : zeros_like(weight)};
  const auto rule = [settings](const Tensors& in, const Tensor&, const Tensor& gradient) {
    const int64_t width = in[0].dim(1);
    const Tensors parts = kernel_call("norm_gradient", {in[0], in[1], gradient},
                                      {zeros_like(in[0]), constant(0, DType::kF32, {2 * width})}, settings);
    return Tensors{parts[0], slice(parts[1], 0, 0, width), slice(parts[1], 0, width, 2 * width)};
  };
  return with_gradient(kernel_call("norm", inputs, {zeros_like(x)}, settings)[0], inputs, rule);
}

void run_norm(const KernelCall& call) {
  const int64_t width = call.inputs[0].dim(1);
  const RowRuns runs(call.inputs[0].dim(0), width);
  call.threads.for_each(runs.count(), [&](int64_t run) {
    simd::norm(norm_rows(call, runs, run), call.inputs[2].as(), call.results[0].as() + runs.begin(run) * width);
  });
}

void run_norm_gradient(const KernelCall& call) {
  const int64_t width = call.inputs[0].dim(1);
  const RowRuns runs(call.inputs[0].dim(0), width);
  std::vector<float> partial(runs.count() * 2 * width);
  call.threads.for_each(runs.count(), [&](int64_t run) {
    const int64_t first = runs.begin(run) * width;
    simd::norm_gradient(norm_rows(call, runs, run), call.inputs[2].as() + first, call.results[0].as() + first,
                        &partial[run * 2 * width]);
  });
  std::fill_n(call.results[1].as(), 2 * width, 0);
  simd::add_rows(partial.data(), runs.count(), 2 * width, call.results[1].as());
}

}  // namespace ablate
