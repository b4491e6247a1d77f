#include "ablate/kernels/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ablate/kernels/simd/attention_head.h"

namespace ablate {
namespace {

// The gradient's kernel takes them all, and the forward one those before the output.
enum AttentionInput : uint8_t {
  kQuery,
  kKey,
  kValue,
  kSegmentIds,
  kTokenPositions,
  kTokenKeys,
  kSlopes,
  kHeadNumbers,
  kOutput,
  kLogSums,
  kOutputGrads
};
enum AttentionSetting : uint8_t { kCausal, kWindow, kDropout, kSoftcap };

// Calls `work` for each example and head, with the place of its first element. Padding gets zeros in `outputs`.
void for_each_head(const KernelCall& call, std::span<const Buffer> outputs,
                   const std::function<void(const simd::AttentionHead&, int64_t element, int64_t log_sum)>& work) {
  const std::vector<Buffer>& in = call.inputs;
  const int64_t tokens = in[kValue].dim(0);
  const int64_t heads = in[kValue].dim(1);
  const int64_t size = in[kValue].dim(2);
  const auto* segments = in[kSegmentIds].as<int32_t>();
  std::vector<std::pair<int64_t, int64_t>> examples;
  for (int64_t first = 0, end = 0; first < tokens; first = end) {
    while (end < tokens && segments[end] == segments[first]) ++end;
    if (segments[first] >= 0) examples.emplace_back(first, end - first);
    for (const Buffer& output : segments[first] < 0 ? outputs : std::span<const Buffer>()) {
      std::fill(output.as() + first * heads * size, output.as() + end * heads * size, 0);
    }
  }
  const auto dropout = std::bit_cast<double>(call.settings[kDropout]);
  const double softcap = std::ssize(call.settings) > kSoftcap ? std::bit_cast<double>(call.settings[kSoftcap]) : 0;
  call.threads.for_each(std::ssize(examples) * heads, [&](int64_t task) {
    const auto [first, length] = examples[task / heads];
    const int64_t head = task % heads;
    const int64_t element = (first * heads + head) * size;
    work({.queries = in[kQuery].as() + element,
          .keys = in[kKey].as() + element,
          .values = in[kValue].as() + element,
          .step = heads * size,
          .length = length,
          .size = size,
          .causal = call.settings[kCausal] != 0,
          .window = call.settings[kWindow] > 0 ? call.settings[kWindow] : length,
          .slope = in[kSlopes].as()[head],
          .softcap = static_cast<float>(softcap),
          .drop_below = static_cast<uint32_t>(std::floor(dropout * 0x1p32)),
          .kept_scale = static_cast<float>(1 / (1 - dropout)),
          .number = in[kHeadNumbers].as<uint32_t>()[head],
          .dropout_keys = in[kTokenKeys].as<uint32_t>() + first,
          .positions = in[kTokenPositions].as<uint32_t>() + first},
         element, head * tokens + first);
  });
}

}  // namespace

Tensor cpu_attention(const AttentionInputs& inputs, const AttentionOptions& options) {
  const Tensor values = convert(inputs.values, DType::kF32);
  const Tensor type = zeros_like(values);
  const auto or_zeros = [&](const Tensor& x) { return x ? convert(x, DType::kF32) : type; };
  const Tensors operands = {
      or_zeros(inputs.queries),
      or_zeros(inputs.keys),
      values,
      inputs.segment_ids,
      inputs.positions,
      inputs.dropout_keys,
      options.slopes.empty() || !inputs.queries ? constant(0, DType::kF32, {values.dim(1)}) : literal(options.slopes),
      literal(options.heads)};
  std::vector<int64_t> settings = {options.causal ? 1 : 0, options.window, std::bit_cast<int64_t>(options.dropout)};
  if (options.softcap > 0) settings.push_back(std::bit_cast<int64_t>(options.softcap));
  const double flops = (inputs.queries ? 4.0 : 2.0) * static_cast<double>(element_count(values.shape())) *
                       static_cast<double>(options.span(inputs.length()));
  const Tensors forward = kernel_call(
      "attention", operands, {type, constant(0, DType::kF32, {values.dim(1), values.dim(0)})}, settings, flops);

  Tensors kept = operands;
  kept.push_back(forward[1]);
  const auto rule = [settings, flops, type](Tensors in, const Tensor& output, const Tensor& gradient) {
    in.insert(in.begin() + kOutput, output);
    in.push_back(gradient);
    return kernel_call("attention_gradient", in, {type, type, type}, settings, 2 * flops);
  };
  return convert(reshape(with_gradient(forward[0], kept, rule), {values.dim(0), -1}), inputs.values.dtype());
}

void run_attention(const KernelCall& call) {
  const std::vector<Buffer>& out = call.results;
  std::fill_n(out[1].as(), out[1].size(), 0);
  for_each_head(call, {out.data(), 1}, [&](const simd::AttentionHead& head, int64_t element, int64_t log_sum) {
    simd::attend(head, out[0].as() + element, out[1].as() + log_sum);
  });
}

void run_attention_gradient(const KernelCall& call) {
  const std::vector<Buffer>& in = call.inputs;
  const std::vector<Buffer>& out = call.results;
  for_each_head(call, out, [&](const simd::AttentionHead& head, int64_t element, int64_t log_sum) {
    simd::attend_backward(head,
                          {in[kOutput].as() + element, in[kLogSums].as() + log_sum, in[kOutputGrads].as() + element,
                           out[kQuery].as() + element, out[kKey].as() + element, out[kValue].as() + element});
  });
}

}  // namespace ablate
