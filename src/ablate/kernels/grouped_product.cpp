#include "ablate/kernels/grouped_product.h"

#include <algorithm>
#include <array>
#include <bit>

#include "ablate/kernels/gemm.h"
#include "ablate/kernels/product.h"
#include "ablate/kernels/sums.h"

namespace ablate {
namespace {

// Every kernel here takes the sizes and then rows. Those of the products take their matrices after them.
enum GroupedInput : uint8_t { kGroupSizes, kGroupRows, kGroupMatrices };

double grouped_flops(const Tensor& x, int64_t outputs) {
  return 2.0 * static_cast<double>(element_count(x.shape())) * static_cast<double>(outputs);
}

Tensor grouped_rows(const Tensor& sizes, const Tensor& x, std::span<const Tensor> weights, bool transposed) {
  Tensors inputs = {sizes, as_product_operand(x)};
  for (const Tensor& weight : weights) inputs.push_back(as_right_operand(weight));
  const int64_t outputs = weights[0].dim(transposed ? 0 : 1);
  const std::array<int64_t, 1> settings = {transposed ? 1 : 0};
  const Tensor type = constant(0, DType::kF32, {x.dim(0), outputs});
  return convert(kernel_call("grouped_product", inputs, {type}, settings, grouped_flops(x, outputs))[0], x.dtype());
}

Tensors grouped_gradients(const Tensors& in, const Tensor& /*output*/, const Tensor& gradient) {
  const Tensor& x = in[kGroupRows];
  const auto weights = std::span(in).subspan(kGroupMatrices);
  Tensors parts = {{}, grouped_rows(in[kGroupSizes], gradient, weights, false)};
  const Tensors inputs = {in[kGroupSizes], as_product_operand(x), as_product_operand(gradient)};
  const Tensors types(weights.size(), constant(0, DType::kF32, weights[0].shape()));
  for (const Tensor& part :
       kernel_call("grouped_weight_gradient", inputs, types, {}, grouped_flops(x, gradient.dim(1))))
    parts.push_back(convert(part, x.dtype()));
  return parts;
}

struct RowGroup {
  int64_t number;
  int64_t first;
  int64_t size;
};

// With groups to spare, each thread takes whole ones. The bits are the same either way.
void for_each_group(const KernelCall& call, const std::function<void(const RowGroup&, const Threads&)>& work) {
  const Buffer& sizes = call.inputs[kGroupSizes];
  std::vector<RowGroup> groups;
  for (int64_t number = 0, first = 0; number < sizes.size(); first += groups.back().size, ++number)
    groups.push_back({number, first, sizes.as<int32_t>()[number]});
  if (sizes.size() < 4 * call.threads.count()) {
    for (const RowGroup& group : groups) work(group, call.threads);
    return;
  }
  std::ranges::sort(groups, std::greater(), &RowGroup::size);
  call.threads.for_each(sizes.size(), [&](int64_t i) { work(groups[i], Threads()); });
}

// oneDNN compiles and keeps a bf16 product for each shape, so those take a group in pieces of a few sizes.
std::vector<RowGroup> pieces_of_group(RowGroup rest, DType dtype) {
  constexpr uint64_t kLongest = 1024;
  std::vector<RowGroup> pieces;
  while (rest.size > 0) {
    const auto size = dtype == DType::kF32
                          ? rest.size
                          : static_cast<int64_t>(std::bit_floor(std::min<uint64_t>(rest.size, kLongest)));
    pieces.push_back({rest.number, rest.first, size});
    rest = {rest.number, rest.first + size, rest.size - size};
  }
  return pieces;
}

const void* first_row_of(const RowGroup& group, const Buffer& rows) {
  return rows.as<char>() + group.first * rows.dim(1) * byte_size(rows.dtype);
}

}  // namespace

Tensor cpu_grouped_product(const Tensor& x, const Tensor& sizes, const Tensors& weights) {
  Tensors inputs = {sizes, x};
  inputs.insert(inputs.end(), weights.begin(), weights.end());
  return with_gradient(grouped_rows(sizes, x, weights, true), inputs, grouped_gradients);
}

Tensor cpu_grouped_sums(const Tensor& x, const Tensor& sizes) {
  return kernel_call("grouped_sums", {sizes, x}, {constant(0, DType::kF32, {sizes.dim(0), x.dim(1)})}, {})[0];
}

void run_grouped_product(const KernelCall& call) {
  const Buffer& x = call.inputs[kGroupRows];
  const Buffer& y = call.results[0];
  for_each_group(call, [&](const RowGroup& group, const Threads& threads) {
    const Buffer& matrix = call.inputs[kGroupMatrices + group.number];
    for (const RowGroup& piece : pieces_of_group(group, x.dtype)) {
      multiply({.rows = piece.size,
                .columns = y.dim(1),
                .depth = x.dim(1),
                .dtype = x.dtype,
                .a = first_row_of(piece, x),
                .a_transposed = false,
                .b = matrix.data,
                .b_transposed = call.settings[0] != 0,
                .c = y.as() + piece.first * y.dim(1),
                .b_is_bf16 = matrix.dtype == DType::kBF16},
               threads);
    }
  });
}

void run_grouped_weight_gradient(const KernelCall& call) {
  const Buffer& x = call.inputs[kGroupRows];
  const Buffer& y_gradient = call.inputs.back();
  for_each_group(call, [&](const RowGroup& group, const Threads& threads) {
    const Buffer& result = call.results[group.number];
    if (group.size == 0) std::fill_n(result.as(), result.size(), 0);
    for (const RowGroup& piece : pieces_of_group(group, x.dtype)) {
      multiply({.rows = result.dim(0),
                .columns = result.dim(1),
                .depth = piece.size,
                .dtype = x.dtype,
                .a = first_row_of(piece, y_gradient),
                .a_transposed = true,
                .b = first_row_of(piece, x),
                .b_transposed = false,
                .c = result.as(),
                .adds = piece.first > group.first},
               threads);
    }
  });
}

void run_grouped_sums(const KernelCall& call) {
  const Buffer& x = call.inputs[kGroupRows];
  const int64_t width = x.dim(1);
  for_each_group(call, [&](const RowGroup& group, const Threads& threads) {
    sum_columns(x.as() + group.first * width, group.size, width, call.results[0].as() + group.number * width, false,
                threads);
  });
}

}  // namespace ablate
