#include <cmath>

#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/graph/vectorize.h"
#include "ablate/model/size.h"
#include "ablate/model/transformer.h"
#include "support/backend.h"
#include "support/scratch.h"

namespace ablate {
namespace {

// Enough tokens for their gradients to be summed in groups.
const BatchShape kShape = {4, 32, 8};

HostArrays inputs_for(const Architecture& model) {
  Split split{.offsets = {0, 32, 37, 60, 71, 100, 101}};
  for (int64_t token = 0; token < split.offsets.back(); ++token) split.ids.push_back(Random(0).at(token).below(11));
  const std::vector<Random> noise(split.size(), Random(1));
  HostArrays values = HostBatch(model, kShape, split, pack(lengths_of(split), kShape.row_length), noise).arrays;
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

void expect_close(const HostArray& ours, const HostArray& plain) {
  ASSERT_EQ(ours.size(), plain.size());
  double error = 0;
  double size = 0;
  for (int64_t i = 0; i < plain.size(); ++i) {
    error += std::pow(ours.values<float>()[i] - plain.values<float>()[i], 2);
    size += std::pow(plain.values<float>()[i], 2);
  }
  EXPECT_LT(std::sqrt(error / size), 1e-4);
}

TEST(FewKernels, GiveThePlainFormsLogitsAndGradients) {
  const ModelConfig usual = {.layers = 2, .width = 8, .heads = 4};
  ModelConfig pruned = usual;
  pruned.norm_position = NormPosition::kPost;
  pruned.kv_heads = 2;
  pruned.remove = {"layers.0.heads.0-2"};
  ModelConfig rotary = usual;
  rotary.norm = Norm::kRms;
  rotary.position = Position::kRotary;
  rotary.bias = false;
  for (const ModelConfig& config : {usual, pruned, rotary}) {
    const Architecture model(config, {Task::kClassify, 11, {"a", "b"}, kShape.row_length}, {});
    HostArrays values = inputs_for(model);
    const HostArray plain = run_on_host(results_of(model, {.dropout = true}), values).at("all");
    const Computation few = results_of(model, {.dropout = true, .recompute = !config.bias, .few_kernels = true});
    // As a run alone has it, or as runs that step together do.
    const bool together = config.remove.empty();
    for (auto& [name, value] : values) value = together ? value.reshape(prepend(1, value.shape())) : value;
    expect_close(run_on_host(together ? vectorize(few, 1) : few, values).at("all"), plain);
  }
}

}  // namespace
}  // namespace ablate
