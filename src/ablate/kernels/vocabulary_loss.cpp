#include "ablate/kernels/vocabulary_loss.h"

#include <algorithm>
#include <bit>

#include "ablate/kernels/gemm.h"
#include "ablate/kernels/product.h"
#include "ablate/kernels/simd/rows.h"
#include "ablate/kernels/sums.h"

namespace ablate {
namespace {

// An absent bias has no elements. The scratch arrays are results, so that XLA places and counts them.
enum LossInput : uint8_t { kStates, kTable, kTableBias, kLabels, kLossScale };
enum LossResult : uint8_t { kLogits, kLosses, kClasses, kStateGrads = kClasses, kTableGrads, kBiasGrads, kNarrowGrads };
enum LossSetting : uint8_t { kLogitCap, kLabelSmoothing, kZLoss };

// Plain cross-entropy has none.
std::vector<int64_t> loss_settings(const OutputLayer& layer, const LossOptions& options) {
  if (layer.softcap == 0 && options.label_smoothing == 0 && options.z_loss == 0) return {};
  return {std::bit_cast<int64_t>(layer.softcap), std::bit_cast<int64_t>(options.label_smoothing),
          std::bit_cast<int64_t>(options.z_loss)};
}

simd::LossTerms terms_of(const KernelCall& call) {
  if (call.settings.empty()) return {};
  const auto at = [&](LossSetting which) { return static_cast<float>(std::bit_cast<double>(call.settings[which])); };
  return {.softcap = at(kLogitCap), .label_smoothing = at(kLabelSmoothing), .z_loss = at(kZLoss)};
}

Tensors loss_inputs(const OutputLayer& layer, const Tensor& labels) {
  return {as_product_operand(layer.x), as_right_operand(layer.weight),
          layer.bias ? layer.bias : constant(0, DType::kF32, {0}), labels};
}

Shape chunk_shape(const OutputLayer& layer) {
  constexpr int64_t kCachedLogits = 4'200'000;
  const int64_t items = layer.x.dim(0);
  const int64_t classes = layer.weight.dim(0);
  // Each chunk reads the whole table, so it must not be too short.
  const int64_t most = std::clamp<int64_t>(kCachedLogits / classes, 512, 4096);
  return {divide_up(items, divide_up(items, most)), classes};
}

double logit_flops(const OutputLayer& layer) {
  return 2.0 * static_cast<double>(layer.x.dim(0)) * static_cast<double>(element_count(layer.weight.shape()));
}

void multiply_by_table(const KernelCall& call, Gemm gemm) {
  gemm.b = call.inputs[kTable].data;
  gemm.b_is_bf16 = call.inputs[kTable].dtype == DType::kBF16;
  multiply(gemm, call.threads);
}

struct Chunk {
  int64_t first;
  int64_t items;
  const void* states;
};

// Finds each chunk's logits, calls `on_row` for each of its items, and then `on_chunk`.
void for_each_chunk(const KernelCall& call, const std::function<void(int64_t item, int64_t row)>& on_row,
                    const std::function<void(const Chunk&)>& on_chunk) {
  const Buffer& x = call.inputs[kStates];
  const Buffer& logits = call.results[kLogits];
  const int64_t classes = logits.dim(1);
  for (int64_t first = 0; first < x.dim(0); first += logits.dim(0)) {
    const Chunk chunk = {first, std::min(logits.dim(0), x.dim(0) - first),
                         x.as<char>() + first * x.dim(1) * byte_size(x.dtype)};
    multiply_by_table(call, {chunk.items, classes, x.dim(1), x.dtype, chunk.states, false, nullptr, true, logits.as()});
    const RowRuns runs(chunk.items, classes);
    call.threads.for_each(runs.count(), [&](int64_t run) {
      for (int64_t row = runs.begin(run); row < runs.begin(run + 1); ++row) {
        if (const Buffer& bias = call.inputs[kTableBias]; bias.size() > 0) {
          simd::add_rows(bias.as(), 1, classes, logits.as() + row * classes);
        }
        on_row(first + row, row);
      }
    });
    if (on_chunk) on_chunk(chunk);
  }
}

}  // namespace

ItemScores cpu_vocabulary_scores(const OutputLayer& layer, const Tensor& labels) {
  const Tensors results = kernel_call(
      "vocabulary_scores", loss_inputs(layer, labels),
      {constant(0, DType::kF32, chunk_shape(layer)), constant(0, DType::kF32, labels.shape()), zeros_like(labels)},
      loss_settings(layer, {}), logit_flops(layer));
  return {results[kLosses], results[kClasses]};
}

Tensor cpu_vocabulary_loss(const OutputLayer& layer, const Tensor& labels, const Tensor& scale, bool frozen,
                           const LossOptions& options) {
  Tensors inputs = loss_inputs(layer, labels);
  inputs.push_back(scale);
  const auto floats = [](const Shape& shape) { return constant(0, DType::kF32, shape); };
  Tensors types = {floats(chunk_shape(layer)), floats(labels.shape()), floats(layer.x.shape()),
                   floats(frozen ? Shape{0} : layer.weight.shape()), floats(inputs[kTableBias].shape())};
  if (inputs[kStates].dtype() == DType::kBF16) types.push_back(constant(0, DType::kBF16, chunk_shape(layer)));
  const Tensors results = kernel_call("vocabulary_loss", inputs, types, loss_settings(layer, options),
                                      (frozen ? 2 : 3) * logit_flops(layer));
  Tensors known = {results[kStateGrads], frozen ? floats(layer.weight.shape()) : results[kTableGrads]};
  if (layer.bias) known.push_back(results[kBiasGrads]);
  return with_known_gradients(sum(results[kLosses]) * scale, layer, known);
}

void run_vocabulary_scores(const KernelCall& call) {
  const int64_t classes = call.results[kLogits].dim(1);
  const simd::LossTerms terms = terms_of(call);
  const auto on_row = [&](int64_t item, int64_t row) {
    float* logits = call.results[kLogits].as() + row * classes;
    call.results[kClasses].as<int32_t>()[item] = simd::argmax(logits, classes);
    call.results[kLosses].as()[item] =
        simd::cross_entropy(logits, classes, call.inputs[kLabels].as<int32_t>()[item], 0, terms);
  };
  for_each_chunk(call, on_row, {});
}

void run_vocabulary_loss(const KernelCall& call) {
  const DType dtype = call.inputs[kStates].dtype;
  const int64_t width = call.inputs[kStates].dim(1);
  const int64_t classes = call.results[kLogits].dim(1);
  float* wide = call.results[kLogits].as();
  const Buffer& grads = call.results[dtype == DType::kBF16 ? kNarrowGrads : kLogits];
  const simd::LossTerms terms = terms_of(call);
  const auto on_row = [&](int64_t item, int64_t row) {
    call.results[kLosses].as()[item] = simd::cross_entropy(
        wide + row * classes, classes, call.inputs[kLabels].as<int32_t>()[item], *call.inputs[kLossScale].as(), terms);
    if (dtype == DType::kBF16) simd::to_bf16(wide + row * classes, classes, grads.as<uint16_t>() + row * classes);
  };
  const auto on_chunk = [&](const Chunk& chunk) {
    const bool adds = chunk.first > 0;
    multiply_by_table(call, {chunk.items, width, classes, dtype, grads.data, false, nullptr, false,
                             call.results[kStateGrads].as() + chunk.first * width});
    if (const Buffer& table = call.results[kTableGrads]; table.size() > 0) {
      multiply({classes, width, chunk.items, dtype, grads.data, true, chunk.states, false, table.as(), adds},
               call.threads);
    }
    if (const Buffer& bias = call.results[kBiasGrads]; bias.size() > 0) {
      sum_columns(wide, chunk.items, classes, bias.as(), adds, call.threads);
    }
  };
  for_each_chunk(call, on_row, on_chunk);
}

}  // namespace ablate
