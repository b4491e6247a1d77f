#include "ablate/kernels/kernel.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ablate/base/error.h"
#include "ablate/graph/ops.h"
#include "ablate/kernels/attention.h"
#include "ablate/kernels/convolution.h"
#include "ablate/kernels/grouped_product.h"
#include "ablate/kernels/norm.h"
#include "ablate/kernels/product.h"
#include "ablate/kernels/sums.h"
#include "ablate/kernels/thin_product.h"
#include "ablate/kernels/vocabulary_loss.h"

namespace ablate {
namespace {

Buffer member_of(const Buffer& stack, int64_t member) {
  Buffer one = {stack.dtype, stack.shape.subspan(1), stack.data};
  one.data = stack.as<char>() + member * one.size() * byte_size(one.dtype);
  return one;
}

}  // namespace

int64_t Buffer::size() const { return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

void run_kernel(std::string_view name, const KernelCall& call) {
  // It has no destructor, since XLA's threads may still be at work when the program exits.
  using Kernel = std::pair<std::string_view, void (*)(const KernelCall&)>;
  static constexpr auto kKernels = std::to_array<Kernel>({
      {"attention", run_attention},
      {"attention_gradient", run_attention_gradient},
      {"column_sums", run_column_sums},
      {"convolution", run_convolution},
      {"grouped_product", run_grouped_product},
      {"grouped_sums", run_grouped_sums},
      {"grouped_weight_gradient", run_grouped_weight_gradient},
      {"norm", run_norm},
      {"norm_gradient", run_norm_gradient},
      {"product", run_product},
      {"sum_of_squares", run_sum_of_squares},
      {"thin_product", run_thin_product},
      {"vocabulary_loss", run_vocabulary_loss},
      {"vocabulary_scores", run_vocabulary_scores},
  });
  const auto* kernel = std::ranges::find(kKernels, name, &Kernel::first);
  if (kernel == kKernels.end()) fail("there is no kernel '{}'", name);
  KernelCall one = call;
  one.settings = call.settings.subspan(kKernelSettings);
  if (call.settings[kKernelMembers] == 0) kernel->second(one);
  for (int64_t member = 0; member < call.settings[kKernelMembers]; ++member) {
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if ((call.settings[kKernelStacked] & stacked_bit(i)) != 0) one.inputs[i] = member_of(call.inputs[i], member);
    }
    for (size_t i = 0; i < call.results.size(); ++i) one.results[i] = member_of(call.results[i], member);
    kernel->second(one);
  }
}

}  // namespace ablate
