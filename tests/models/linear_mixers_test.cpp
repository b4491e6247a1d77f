#include <nlohmann/json.hpp>

#include "ablate/graph/gradient.h"
#include "ablate/models/size.h"
#include "ablate/models/transformer.h"
#include "ablate/nn/mixers/delta_rule.h"
#include "support/forms.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

constexpr int64_t kMixerWords = 11;

Architecture without_attention(const char* settings = "{}", const TaskFormat& task = formats::kCausalLm) {
  ModelConfig config = {.layers = 2, .width = 8};
  const Fields fields = fields_of(config);
  fields.assign_all(Json::parse(R"({"model.mixing": ["convolution", "delta_net"], "model.position": "none"})"), {});
  fields.assign_all(Json::parse(settings), {"study.yaml"});
  return {config, {task, kMixerWords, {}, 8192}, KeyLocations({"study.yaml"})};
}

TEST(LinearMixers, LetATokenReadOnlyThePastOfItsOwnExample) {
  const Architecture model = without_attention();
  const BatchShape shape = {2, 96, 6};
  Computation forward{"forward"};
  forward.output("logits", Transformer(model, shape).logits());
  Split text = {.offsets = {0, 37, 42, 112, 113, 145, 147}};
  for (int64_t i = 0; i < text.offsets.back(); ++i)
    text.ids.push_back(static_cast<int32_t>(Random(0).at(i).below(kMixerWords)));
  const Packing packing = pack(lengths_of(text), shape.row_length);
  const auto logits_of = [&](const Split& split) {
    HostArrays inputs = HostBatch(model, shape, split, packing).arrays;
    for (const Parameter& parameter : parameters_of(model)) inputs[parameter.name] = initial_value(parameter, 0.5, 0);
    return run_on_host(forward, inputs).at("logits");
  };

  const HostArray before = logits_of(text);
  for (const auto& [example, start] : packing.places) {
    // Near enough to the end that a convolution would reach the next example.
    const int64_t length = text.length(example);
    const int64_t place = std::max<int64_t>(0, length - 2);
    Split changed = text;
    int32_t& id = changed.ids[text.offsets[example] + place];
    id = static_cast<int32_t>((id + 1) % kMixerWords);
    const HostArray after = logits_of(changed);
    for (int64_t token = 0; token < shape.tokens(); ++token) {
      const bool same = to_vector(before.slice(0, token, token + 1)) == to_vector(after.slice(0, token, token + 1));
      EXPECT_EQ(same, token < start + place || token >= start + length) << "example " << example << ", " << token;
    }
  }
}

TEST(LinearMixers, HaveNothingThatGrowsFasterThanTheLength) {
  const auto flops_and_largest = [](const Architecture& model, int64_t length) {
    Transformer network(model, {1, length});
    const Tensor logits = network.logits();
    Computation step;
    for (const auto& [parameter, tensor] : network.parameters(logits)) {
      if (parameter.layer == 0) step.output(parameter.name, gradients(sum(logits), {tensor})[0]);
    }
    int64_t largest = 0;
    for (const Tensor& op : step.ops()) {
      if (op->results.empty()) largest = std::max(largest, element_count(op.shape()));
    }
    return std::pair(step.flops(), largest);
  };
  const auto [flops, largest] = flops_and_largest(without_attention(), 1024);
  EXPECT_EQ(flops_and_largest(without_attention(), 8192), std::pair(8 * flops, 8 * largest));
  const Architecture hybrid = without_attention(R"({"model.mixing": ["delta_net", "attention"]})");
  EXPECT_GT(flops_and_largest(hybrid, 8192).second, 8 * flops_and_largest(hybrid, 1024).second);
}

// With one key, and nothing forgotten, each token replaces all that the last one wrote. A series for the chunk's
// inverse has terms of 1e17 here.
TEST(DeltaRule, ReadsBackTheLatestValueOfARepeatedKey) {
  constexpr int64_t kKeySize = 256;
  const Shape each = {1, 192, 1, 1};
  const Tensor key = constant(1.0 / 16, DType::kF32, {1, each[1], 1, kKeySize});
  Computation rule{"rule"};
  rule.output("read", gated_delta_rule({key, key, input("values", DType::kF32, each), constant(1, DType::kF32, each),
                                        constant(0, DType::kF32, each), constant(0, DType::kI32, each),
                                        constant(0, DType::kF32, {1, 1, kKeySize, 1})})
                          .outputs);
  const HostArray values = random_array(each, Random(1));
  EXPECT_LT(relative_error(run_on_host(rule, {{"values", values}}).at("read"), values), 1e-5);
}

TEST(DeltaNet, StartsEachHeadAloneAndWithALongMemory) {
  const auto start = [](const char* settings, const std::string& name) {
    const std::vector<Parameter> all = parameters_of(without_attention(settings));
    return to_vector(initial_value(*std::ranges::find(all, "layers.1.attention." + name, &Parameter::name), 0.02, 0));
  };
  for (const char* name : {"A_log", "dt_bias", "value_convolution.weight"}) {
    const std::vector<float> whole = start("{}", name);
    EXPECT_THAT(start(R"({"model.remove": "layers.1.heads.0"})", name),
                testing::ElementsAreArray(whole.begin() + std::ssize(whole) / 4, whole.end()));
  }
  const char* many = R"({"model.heads": 200, "model.head_size": 1})";
  for (const float rate : start(many, "A_log")) EXPECT_LE(std::exp(rate), 16);
  for (const float bias : start(many, "dt_bias"))
    EXPECT_THAT(std::log1p(std::exp(bias)), testing::AllOf(testing::Ge(0.001), testing::Le(0.1)));
}

TEST(LinearMixers, AreRefusedInAnEncoder) {
  EXPECT_THAT(error_of([] { without_attention("{}", formats::kMaskedLm); }),
              testing::HasSubstr("study.yaml: model.mixing: convolution reads only earlier tokens"));
}

}  // namespace
}  // namespace ablate
