#include "support/forms.h"

#include <nlohmann/json.hpp>

#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/graph/vectorize.h"
#include "ablate/models/loss.h"
#include "ablate/models/size.h"
#include "ablate/models/transformer.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

// Enough tokens for their gradients to be summed in groups.
const BatchShape kShape = {4, 32, 8};

HostArrays inputs_for(const Architecture& model) {
  Split split{.offsets = {0, 32, 37, 60, 71, 100, 101}};
  for (int64_t token = 0; token < split.offsets.back(); ++token) split.ids.push_back(Random(0).at(token).below(11));
  const std::vector<Random> dropout_keys(split.size(), Random(1));
  HostArrays values = HostBatch(model, kShape, split, pack(lengths_of(split), kShape.row_length), dropout_keys).arrays;
  for (const Parameter& parameter : parameters_of(model))
    values[parameter.name] = random_array(parameter.shape(), Random(2).at(parameter.name));
  return values;
}

// The logits and all the gradients, end to end.
Computation results_of(const Architecture& model, const ForwardOptions& options) {
  Transformer transformer(model, kShape, options);
  const Tensor logits = transformer.logits();
  Tensors weights;
  for (const auto& [parameter, tensor] : transformer.parameters_of(logits)) weights.push_back(tensor);
  Tensors parts = {reshape(logits, {-1})};
  for (const Tensor& slope : gradients(sum(sin(logits)), weights)) parts.push_back(reshape(slope, {-1}));
  Computation result{"results"};
  result.output("all", concat(parts, 0));
  return result;
}

TEST(TunedForms, GiveThePlainFormsLogitsAndGradients) {
  const ModelConfig usual = {.layers = 2, .width = 8, .layer = {.heads = 4}};
  ModelConfig pruned = usual;
  pruned.layer.norm_position = NormPosition::kPost;
  pruned.layer.kv_heads = 2;
  pruned.remove = {"layers.0.heads.0-2"};
  ModelConfig rotary = usual;
  rotary.layer.norm = Norm::kRms;
  rotary.layer.position = Position::kRotary;
  rotary.layer.bias = false;
  ModelConfig modern = rotary;
  fields_of(modern).assign_all(Json::parse(R"({"model.layers": 3, "model.head_size": 4, "model.rotary.fraction": 0.5,
      "model.qk_norm": ["head", "whole", "plain"], "model.norm_position": ["sandwich", "output", "pre"],
      "model.norm_gain": [true, true, false], "model.parallel_residual": [true, false, true],
      "model.softcap.attention": 2, "model.attention_gate": true, "model.value_residual": true,
      "model.biases.query": true, "model.shared_layers": "ffn"})"),
                               {});
  modern.remove = {"layers.0.heads.1", "layers.1.neurons.3-9"};
  for (const ModelConfig& config : {usual, pruned, rotary, modern}) {
    const Architecture model(config, {formats::kClassify, 11, {"a", "b"}, kShape.row_length}, {});
    HostArrays values = inputs_for(model);
    const HostArray plain = run_plain(results_of(model, {.dropout = true}), values).at("all");
    // As a run alone has it, or as runs that step together do.
    const bool together = config.remove.empty();
    for (auto& [name, value] : values) value = together ? value.reshape(prepend(1, value.shape())) : value;
    for (const bool on_gpu : {true, false}) {
      const Computation tuned = results_of(model, {.dropout = true,
                                                   .recompute = !config.layer.bias,
                                                   .few_kernels = on_gpu,
                                                   .forms = forms_for(on_gpu ? Platform::kGpu : Platform::kCpu)});
      EXPECT_LT(relative_error(run_on_host(together ? vectorize(tuned, 1) : tuned, values).at("all"), plain), 1e-4);
    }
  }
}

Architecture decoder(const std::string& mixing, int64_t length) {
  ModelConfig config = {.type = ModelType::kDecoder, .layers = 1, .width = 16, .layer = {.heads = 2}};
  config.layer.position = Position::kRotary;
  fields_of(config).assign_all({{"model.mixing", mixing}, {"model.window", 64}}, {});
  return {config, {formats::kCausalLm, 50, {}, length}, {}};
}

Computation gradients_of_one_row(const Architecture& model, const Forms& forms) {
  Transformer transformer(model, {1, model.task_spec.max_length}, {.dropout = true, .forms = forms});
  const Tensor loss = vocabulary_loss(transformer, transformer.logits(), constant(1, DType::kF32));
  Computation result{"gradients"};
  result.output("table", gradients(loss, {transformer.parameters_of(loss).front().second})[0]);
  return result;
}

TEST(TunedForms, NeedMemoryThatGrowsWithTheLength) {
  const auto growth = [](const Forms& forms) {
    const auto scratch = [&](int64_t length) {
      const Program program = test_backend().compile(gradients_of_one_row(decoder("attention", length), forms));
      return static_cast<double>(program.memory_need().temporaries);
    };
    return scratch(8192) / scratch(2048);
  };
  EXPECT_GT(growth({}), 12);
  EXPECT_LT(growth(forms_for(Platform::kCpu)), 5);
  EXPECT_LT(growth(forms_for(Platform::kTpu)), 5);
}

TEST(TunedForms, FindNoGradientForAFrozenVocabulary) {
  ModelConfig config = decoder("attention", 32).config;
  const auto flops = [&] {
    return gradients_of_one_row({config, {formats::kCausalLm, 50, {}, 32}, {}}, forms_for(Platform::kCpu)).flops();
  };
  const double trained = flops();
  config.freeze = {"embeddings"};
  EXPECT_EQ(trained - flops(), 2.0 * 32 * 50 * 16);
}

TEST(Window, CostsWhatItSees) {
  const Architecture window = decoder("window", 4096);
  const Architecture full = decoder("attention", 4096);
  // Two products of the width for each query and key, less for the keys beyond the window.
  EXPECT_EQ(forward_flops(full, 4096) - forward_flops(window, 4096), 4.0 * 16 * 4096 * (4096 - 64));
  EXPECT_EQ(forward_flops(full, 64), forward_flops(window, 64));
  const Forms blocks = forms_for(Platform::kTpu);
  EXPECT_LT(gradients_of_one_row(window, blocks).flops(), 0.15 * gradients_of_one_row(full, blocks).flops());
}

}  // namespace
}  // namespace ablate
