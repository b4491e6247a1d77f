#include "ablate/train/fused_check.h"

#include <cmath>
#include <utility>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/models/transformer.h"
#include "ablate/models/weights.h"
#include "ablate/nn/fused_attention.h"
#include "ablate/runtime/compile/compile_cache.h"

namespace ablate {
namespace {

constexpr int64_t kWidth = 128;
constexpr int64_t kHeads = 2;
const BatchShape kShape = {4, 64, 8};

// Wide weights make the attention sharp, so that a wrong mask shows.
Architecture one_layer(ModelType type, double dropout = 0) {
  return {{.type = type,
           .layers = 1,
           .width = kWidth,
           .layer = {.heads = kHeads, .attention_dropout = dropout},
           .init_std = 0.1},
          {TaskFormat(), 2, {"a", "b"}, kShape.row_length},
          {}};
}

Tensor waves(double frequency) {
  return sin(reshape(iota(DType::kF32, {kShape.tokens() * kWidth}, 0), {-1, kWidth}) * frequency);
}

// The larger relative error, of the heads' outputs and of the input's gradient.
Tensor disagreement(const Architecture& model) {
  const Tensor x = waves(0.7315);
  Tensors results;
  for (const bool fused : {false, true}) {
    Transformer transformer(model, kShape, {.compute = DType::kBF16, .dropout = fused, .fused_attention = fused});
    const Tensor real = unsqueeze(at_least(transformer.batch().segment_ids, 0), 1);
    const Tensor heads = select(real, to_f32(transformer.heads(model.layers[0], x)), 0);
    results.insert(results.end(), {heads, gradients(sum(heads * stop_gradient(cos(x * 5))), {x})[0]});
  }
  const auto error = [](const Tensor& plain, const Tensor& fused) {
    return sqrt(sum((plain - fused) * (plain - fused)) / sum(plain * plain));
  };
  return maximum(error(results[0], results[2]), error(results[1], results[3]));
}

// The output is linear in the values, so these two sums are equal if both passes drop the same weights.
void add_dropout_sums(Computation& check, const Architecture& model) {
  const auto operand = [](double frequency) {
    return reshape(convert(waves(frequency), DType::kBF16), {kShape.tokens(), kHeads, -1});
  };
  const Tensor values = operand(1.3721);
  const Tensor output =
      to_f32(fused_attention(operand(0.7315), operand(0.2917), values, Batch(model, kShape), {.dropout = 0.5}));
  const Tensor squares = sum(output * stop_gradient(output));
  check.output("forward", squares);
  check.output("backward", sum(to_f32(gradients(squares, {values})[0]) * to_f32(values)));
}

Computation check_program() {
  Computation check{"fused_attention_check"};
  // A rate too small to drop anything still takes the path with dropout.
  check.output("error", maximum(disagreement(one_layer(ModelType::kEncoder, 1e-6)),
                                disagreement(one_layer(ModelType::kDecoder))));
  add_dropout_sums(check, one_layer(ModelType::kEncoder));
  return check;
}

void run_check(Backend& backend, const Computation& check) {
  constexpr float kBf16Tolerance = 0.05;
  constexpr int kCalls = 4;  // the plugin starts to replay a program's kernels only after a few
  const Architecture model = one_layer(ModelType::kEncoder);
  Split split{.offsets = {0, 64, 69, 100, 111, 151, 152, 159}};
  split.ids.resize(split.offsets.back());
  const Program program = backend.compile(check);
  const Mesh mesh = backend.device(0);
  const Arrays weights = upload_weights(mesh, model, {});
  const Arrays batch = HostBatch(model, kShape, split, pack(lengths_of(split), kShape.row_length)).upload(mesh);
  float previous = 0;
  for (int call = 0; call < kCalls; ++call) {
    const Arrays results = program.run(mesh, {&weights, &batch});
    const float error = results.at("error").to_float();
    const float forward = results.at("forward").to_float();
    const float backward = results.at("backward").to_float();
    log_debug("cuDNN's attention: error {:.2g}, sums {} and {}", error, forward, backward);
    if (!(error < kBf16Tolerance)) fail("it differs from the plain form by {:.2g}", error);
    if (!(std::abs(backward / forward - 1) < kBf16Tolerance)) fail("its gradient has another dropout mask");
    if (std::exchange(previous, forward) == forward) fail("its dropout mask repeats");
  }
}

}  // namespace

bool fused_attention_works(Backend& backend) {
  if (backend.platform() != Platform::kGpu) return false;
  try {
    const Computation check = check_program();
    const std::string key = Sha256().field("passed").field(backend.key_of(check)).hex();
    const CompileCache verdicts;
    if (verdicts.find(key)) return true;
    run_check(backend, check);
    verdicts.store(key, "");
    return true;
  } catch (const Error& error) {
    log_warning("cuDNN's attention is off, so training will be slower: {}", split(error.what(), '\n').front());
    return false;
  }
}

}  // namespace ablate
