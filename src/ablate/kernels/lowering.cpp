#include "ablate/kernels/lowering.h"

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
    if (op->op == Op::kMatmul && forms.products) return cpu_product(op);
    if (op->op == Op::kConvolve && forms.products) return cpu_convolution(op);
    return op->op == Op::kSum && forms.sums ? cpu_sum(op) : op;
  });
  for (size_t i = 0; i < values.size(); ++i) computation.outputs[i].value = values[i];
  return computation;
}

}  // namespace ablate
