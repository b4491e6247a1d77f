#include "ablate/train/fused_check.h"

#include "ablate/base/log.h"
#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/model/transformer.h"
#include "ablate/model/weights.h"

namespace ablate {
namespace {

// The larger relative error, of the heads' outputs and of the input's gradient.
float disagreement(Backend& backend, ModelType type, double dropout) {
  // Wide weights make the attention sharp, so that a wrong mask shows.
  const Architecture model(
      {.type = type, .layers = 1, .width = 128, .heads = 2, .attention_dropout = dropout, .init_std = 0.1},
      {Task::kClassify, 2, {"a", "b"}, 64}, {});
  Split split{.offsets = {0, 64, 69, 100, 111, 151, 152, 159}};
  split.ids.resize(split.offsets.back());
  const BatchShape shape = {4, 64, 8};
  const Tensor x =
      sin(reshape(iota(DType::kF32, {shape.tokens() * model.config.width}, 0), {shape.tokens(), -1}) * 0.7315);

  Tensors results;
  for (const bool fused : {false, true}) {
    Transformer transformer(model, shape, {.compute = DType::kBF16, .dropout = fused, .fused_attention = fused});
    const Tensor real = unsqueeze(at_least(transformer.batch().slots, 0), 1);
    const Tensor heads = select(real, widen(transformer.heads(model.layers[0], x)), 0);
    results.insert(results.end(), {heads, gradients(sum(heads * stop_gradient(cos(x * 5))), {x})[0]});
  }
  const auto error = [](const Tensor& plain, const Tensor& fused) {
    return sqrt(sum((plain - fused) * (plain - fused)) / sum(plain * plain));
  };
  Computation check{"fused_attention_check"};
  check.output("error", maximum(error(results[0], results[2]), error(results[1], results[3])));

  const Mesh mesh = backend.device(0);
  const Arrays weights = upload_weights(mesh, model, {});
  const Arrays batch = HostBatch(model, shape, split, pack(lengths_of(split), shape.row_length)).upload(mesh);
  return backend.compile(check).run(mesh, {&weights, &batch}).at("error").to_float();
}

}  // namespace

bool fused_attention_works(Backend& backend) {
  constexpr float kBf16Tolerance = 0.05;
  if (backend.platform() != Platform::kGpu) return false;
  try {
    // A rate too small to drop anything still takes the path with dropout.
    for (const float error :
         {disagreement(backend, ModelType::kEncoder, 1e-6), disagreement(backend, ModelType::kDecoder, 0)}) {
      if (!(error < kBf16Tolerance)) fail("it differs from the plain form by {:.2g}", error);
    }
    return true;
  } catch (const Error& error) {
    log_warning("cuDNN's attention is off, so training will be slower: {}", split(error.what(), '\n').front());
    return false;
  }
}

}  // namespace ablate
