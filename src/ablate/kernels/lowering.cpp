#include "ablate/kernels/lowering.h"

#include "ablate/graph/inspect.h"
#include "ablate/graph/regions.h"
#include "ablate/kernels/convolution.h"
#include "ablate/kernels/product.h"
#include "ablate/kernels/sums.h"

namespace ablate {

Computation with_kernels(Computation computation, const Forms& forms) {
  if (!forms.products && !forms.sums) return computation;
  Tensors values;
  for (const Computation::Output& output : computation.outputs) values.push_back(output.value);
  values = rewrite(values, [&](const Tensor& op) {
    if (const auto transposed = matmul_transposes(op); transposed && forms.products)
      return cpu_product(op, *transposed);
    if (const auto attributes = convolution_attributes(op); attributes && forms.products)
      return cpu_convolution(op, *attributes);
    const auto axes = summed_axes(op);
    return axes && forms.sums ? cpu_sum(op, *axes) : op;
  });
  for (size_t i = 0; i < values.size(); ++i) computation.outputs[i].value = values[i];
  return computation;
}

}  // namespace ablate
