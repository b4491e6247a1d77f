#include "ablate/nn/experts/groups.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ablate/graph/ops.h"
#include "ablate/graph/regions.h"
#include "ablate/kernels/grouped_product.h"

namespace ablate {
namespace {

// A block costs a copy of its expert's matrix, which takes an accelerator about as long as 256 rows' products do. So
// this size balances copies against padding, which is never more than half of the real work.
int64_t expert_block_size(int64_t choices, int64_t experts) {
  constexpr double kRowsForACopy = 256;
  const double even_share = static_cast<double>(choices) / static_cast<double>(experts);
  const double best = std::min(std::sqrt(kRowsForACopy * even_share), even_share / 2);
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max(1.0, best))));
}

// The members of ExpertGroups, in their order.
Tensors sort_by_expert(const Tensor& choices, int64_t experts, int64_t block) {
  const Tensor flat = reshape(choices, {-1});
  const int64_t count = flat.dim(0);
  const int64_t blocks = (count + std::min(experts, count) * (block - 1)) / block;
  const auto size = static_cast<double>(block);
  const Tensor sizes = sum(convert(equal(unsqueeze(flat, 1), iota(DType::kI32, {1, experts}, 1)), DType::kI32), {0});
  const Tensor padded = (sizes + (size - 1)) / size * size;
  const Tensor ends = cumsum(sizes, 0);
  const Tensor padded_ends = cumsum(padded, 0);
  const Tensor padding_before = (padded_ends - padded) - (ends - sizes);

  const Tensor order = argsort(flat, 0);
  const Tensor row_of_choice = argsort(order, 0) + take(padding_before, flat);
  // The blocks that are left over go to the last expert.
  const Tensor is_past = at_least(iota(DType::kI32, {blocks, 1}, 0) * size, padded_ends);
  const Tensor expert = minimum(sum(convert(is_past, DType::kI32), {1}), static_cast<double>(experts - 1));
  const Tensor place =
      reshape(iota(DType::kI32, {blocks * block}, 0), {blocks, block}) - unsqueeze(take(padding_before, expert), 1);
  const Tensor is_real = reshape(less(place, unsqueeze(take(ends, expert), 1)), {-1});
  const Tensor choice_of_row = take(order, minimum(reshape(place, {-1}), static_cast<double>(count - 1)));
  return {sizes, reshape(row_of_choice, choices.shape()), select(is_real, choice_of_row, -1), expert};
}

// Left to itself, the partitioner would send every device all the rows.
Tensor take_on_device(int64_t devices, const Tensor& table, const Tensor& indices) {
  return on_each_device(devices, {table, indices},
                        [](const Tensors& in) { return Tensors{take(in[0], maximum(in[1], 0))}; })[0];
}

Tensor rows_of_choice(int64_t devices, const Tensor& rows, const Tensor& row_of_choice, int64_t choice) {
  return take_on_device(devices, rows, reshape(slice(row_of_choice, 1, choice, choice + 1), {-1}));
}

// `weights` may be empty. Gathering, unlike scattering, adds in a fixed order on every device.
Tensor sum_over_choices(int64_t devices, const Tensor& rows, const Tensor& row_of_choice, const Tensor& weights) {
  Tensor total;
  for (int64_t choice = 0; choice < row_of_choice.dim(1); ++choice) {
    Tensor part = to_f32(rows_of_choice(devices, rows, row_of_choice, choice));
    if (weights) part = part * slice(weights, 1, choice, choice + 1);
    total = total ? total + part : part;
  }
  return total;
}

Tensor product_in_blocks(const Tensor& rows, const Tensor& stack, const Tensor& expert_of_block) {
  const auto in_blocks = [blocks = expert_of_block.dim(0)](const Tensor& x) {
    return reshape(x, {blocks, -1, x.dim(1)});
  };
  const auto rule = [in_blocks](const Tensors& in, const Tensor&, const Tensor& gradient) {
    // Else the compiler would keep the blocks' copies of the matrices from the forward pass.
    const Tensors held = barrier({in[1], in_blocks(gradient)});
    const Tensor each_block = matmul(held[1], in_blocks(in[0]), Transposed::kLeft, DType::kF32);
    return Tensors{reshape(matmul(held[1], take(held[0], in[2])), in[0].shape()),
                   convert(scatter_add(each_block, in[2], in[1].dim(0)), in[1].dtype())};
  };
  const Tensor y = matmul(in_blocks(rows), take(stack, expert_of_block), Transposed::kRight);
  return with_gradient(reshape(y, {rows.dim(0), -1}), {rows, stack, expert_of_block}, rule);
}

Tensor stack_of_experts(const Tensors& tensors) {
  Tensors parts;
  parts.reserve(tensors.size());
  for (const Tensor& each : tensors) parts.push_back(unsqueeze(each, 0));
  return concat(parts, 0);
}

}  // namespace

ExpertGroups::ExpertGroups(const Tensor& choices, int64_t experts, const Forms& forms)
    : forms_(forms),
      block_(forms.experts ? 1 : expert_block_size(element_count(choices.shape()) / forms.devices, experts)) {
  const Tensors sorted = on_each_device(forms.devices, {choices},
                                        [&](const Tensors& in) { return sort_by_expert(in[0], experts, block_); });
  sizes_ = sorted[0];
  row_of_choice_ = sorted[1];
  choice_of_row_ = sorted[2];
  expert_of_block_ = sorted[3];
}

Tensor ExpertGroups::dispatch(const Tensor& x) const {
  const auto rule = [devices = forms_.devices](const Tensors& in, const Tensor&, const Tensor& gradient) {
    return Tensors{convert(sum_over_choices(devices, gradient, in[1], {}), gradient.dtype())};
  };
  const Tensor token_of_row = choice_of_row_ / static_cast<double>(row_of_choice_.dim(1));
  return with_gradient(take_on_device(forms_.devices, x, token_of_row), {x, row_of_choice_}, rule);
}

Tensor ExpertGroups::product(const Tensor& rows, const Tensors& weights) const {
  return forms_.experts ? cpu_grouped_product(rows, sizes_, weights)
                        : product_in_blocks(rows, stack_of_experts(weights), expert_of_block_);
}

Tensor ExpertGroups::for_each_row(const Tensors& vectors) const {
  const Tensor stack = stack_of_experts(vectors);
  const Tensor each_block = take(stack, expert_of_block_);
  if (forms_.experts) {
    return with_gradient(each_block, {stack, sizes_}, [](const Tensors& in, const Tensor&, const Tensor& gradient) {
      return Tensors{cpu_grouped_sums(gradient, in[1])};
    });
  }
  return reshape(broadcast(each_block, {each_block.dim(0), block_, stack.dim(1)}, {0, 2}), {-1, stack.dim(1)});
}

Tensor ExpertGroups::combine(const Tensor& rows, const Tensor& weights) const {
  const auto rule = [devices = forms_.devices](const Tensors& in, const Tensor&, const Tensor& gradient) {
    const Tensor& row_of_choice = in[2];
    const Tensor& choice_of_row = in[3];
    const Tensor of_token = take_on_device(devices, gradient, choice_of_row / static_cast<double>(in[1].dim(1)));
    const Tensor weight =
        select(less(choice_of_row, 0), 0, take_on_device(devices, reshape(in[1], {-1}), choice_of_row));
    const Tensor of_weights = take_on_device(devices, sum(of_token * to_f32(in[0]), {1}), reshape(row_of_choice, {-1}));
    return Tensors{convert(of_token * unsqueeze(weight, 1), in[0].dtype()), reshape(of_weights, in[1].shape())};
  };
  return with_gradient(sum_over_choices(forms_.devices, rows, row_of_choice_, weights),
                       {rows, weights, row_of_choice_, choice_of_row_}, rule);
}

Tensor ExpertGroups::of_choice(const Tensor& rows, int64_t choice) const {
  return rows_of_choice(forms_.devices, rows, row_of_choice_, choice);
}

}  // namespace ablate
