#include "ablate/kernels/product.h"

#include "ablate/graph/inspect.h"
#include "ablate/kernels/gemm.h"

namespace ablate {

Tensor as_product_operand(const Tensor& x) { return has_bf16_products() ? x : convert(x, DType::kF32); }

Tensor as_right_operand(const Tensor& x) {
  Tensor held = x;
  while (op_name(held) == "convert" && (held.dtype() == DType::kF32 || held.dtype() == DType::kBF16))
    held = Tensor(held->inputs[0]);
  return is_input(held) && held.dtype() == DType::kBF16 ? held : as_product_operand(x);
}

Tensor cpu_product(const Tensor& matmul, Transposed transposed) {
  const Tensor& a = matmul->inputs[0];
  const Tensor& b = matmul->inputs[1];
  if (a.dtype() != DType::kF32 && a.dtype() != DType::kBF16) return matmul;
  if (element_count(a.shape()) == 0 || element_count(b.shape()) == 0) return matmul;
  const Tensor type = constant(0, DType::kF32, matmul.shape());
  const std::vector<int64_t> settings = {transposes_left(transposed) ? 1 : 0, transposes_right(transposed) ? 1 : 0};
  return convert(kernel_call("product", {as_product_operand(a), as_right_operand(b)}, {type}, settings)[0],
                 matmul.dtype());
}

void run_product(const KernelCall& call) {
  const Buffer& a = call.inputs[0];
  const Buffer& c = call.results[0];
  const bool a_transposed = call.settings[0] != 0;
  multiply({.rows = c.dim(-2),
            .columns = c.dim(-1),
            .depth = a.dim(a_transposed ? -2 : -1),
            .dtype = a.dtype,
            .a = a.data,
            .a_transposed = a_transposed,
            .b = call.inputs[1].data,
            .b_transposed = call.settings[1] != 0,
            .c = c.as(),
            .batch = c.size() / (c.dim(-2) * c.dim(-1)),
            .b_is_bf16 = call.inputs[1].dtype == DType::kBF16},
           call.threads);
}

}  // namespace ablate
