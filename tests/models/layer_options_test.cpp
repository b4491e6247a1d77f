#include <nlohmann/json.hpp>

#include "ablate/models/layer_links.h"
#include "ablate/models/size.h"
#include "ablate/models/transformer.h"
#include "support/forms.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using testing::HasSubstr;

Architecture model_of(const std::string& settings) {
  ModelConfig config = {.layers = 3, .width = 16, .layer = {.heads = 2, .ffn_width = 10}};
  fields_of(config).assign_all(Json::parse("{" + settings + "}"), {"study.yaml"});
  return {config, {formats::kClassify, 11, {"a", "b"}, 8}, KeyLocations({"study.yaml"})};
}

std::map<std::string, Shape> shapes_of(const Architecture& model) {
  std::map<std::string, Shape> shapes;
  for (const Parameter& parameter : parameters_of(model)) shapes[parameter.name] = parameter.shape();
  return shapes;
}

std::vector<std::string> names_ending(const Architecture& model, const std::string& ending) {
  std::vector<std::string> names;
  for (const auto& [name, shape] : shapes_of(model)) {
    if (name.starts_with("layers.") && name.ends_with(ending)) names.push_back(name);
  }
  return names;
}

int64_t frozen_count(const std::string& settings) {
  const Architecture model = model_of(settings);
  return parameter_count(model) - trainable_count(model);
}

TEST(LayerOptions, HaveTheirMistakesNamed) {
  for (const auto& [settings, message] : std::vector<std::pair<const char*, const char*>>{
           {R"("model.position": "rotary", "model.rotary.fraction": 0.4)", "turns 3 of a head's 8 entries"},
           {R"("model.position": "rotary", "model.rotary.fraction": 0)", "set model.position: none"},
           {R"("model.position": "rotary", "model.rotary.yarn": true)", "YaRN needs model.rotary.original_length"},
           {R"("model.parallel_residual": true, "model.norm_position": "post")", "pre, sandwich or output"},
           {R"("model.parallel_residual": true, "model.residual": false)", "needs model.residual: true"},
           {R"("model.shared_layers": "all", "model.ffn_width": [4, 8, 8])", "cannot differ in model.ffn_width"},
           {R"("model.shared_layers": "attention", "model.mixing": ["attention", "ffn", "ffn"])", "in model.mixing"},
           {R"("model.value_residual": true, "model.kv_heads": [2, 2, 1])", "layer 2 differs"}}) {
    EXPECT_THAT(error_of([&] { model_of(settings); }), HasSubstr(message));
  }
}

TEST(Biases, AreWhereTheyAreAskedFor) {
  EXPECT_THAT(names_ending(model_of(R"("model.layers": 1, "model.bias": false, "model.biases.key": true,
                                       "model.biases.ffn": true)"),
                           ".bias"),
              testing::ElementsAre("layers.0.attention.key.bias", "layers.0.ffn.down.bias", "layers.0.ffn.up.bias"));
  EXPECT_THAT(names_ending(model_of(R"("model.layers": 1, "model.biases.query": false, "model.biases.output": false,
                                       "model.biases.ffn": false, "model.biases.norm": false)"),
                           ".bias"),
              testing::ElementsAre("layers.0.attention.key.bias", "layers.0.attention.value.bias"));
  EXPECT_THAT(names_ending(model_of(R"("model.layers": 1, "model.mixing": "ffn", "model.biases.ffn": false)"), ".bias"),
              testing::ElementsAre("layers.0.attention_norm.bias", "layers.0.ffn_norm.bias"));
}

TEST(Norms, OfABlockAreRemovedAndFrozenWithIt) {
  const std::string model = R"("model.norm_position": "sandwich", "model.qk_norm": "head", )";
  EXPECT_EQ(frozen_count(model + R"("model.freeze": "layers.1.attention")"), 4 * (16 * 16 + 16) + 2 * 8 + 2 * 2 * 16);
  EXPECT_THAT(names_ending(model_of(model + R"("model.remove": "layers.1.ffn")"), "ffn_output_norm.weight"),
              testing::ElementsAre("layers.0.ffn_output_norm.weight", "layers.2.ffn_output_norm.weight"));
  EXPECT_THAT(names_ending(model_of(R"("model.first_attention_norm": false)"), "attention_norm.weight"),
              testing::ElementsAre("layers.1.attention_norm.weight", "layers.2.attention_norm.weight"));
}

TEST(WholeQkNorm, HasAGainForEachHeadThatIsLeft) {
  const Architecture whole = model_of(R"("model.qk_norm": "whole")");
  const Site head = {SiteKind::kHead, 1, 0, 0};
  EXPECT_EQ(shapes_of(whole.without({head})).at("layers.1.attention.query_norm.weight"), Shape{8});
  EXPECT_TRUE(removal_differs_from_zeroing(whole, head));
  EXPECT_FALSE(removal_differs_from_zeroing(whole, {SiteKind::kAttention, 1}));
  EXPECT_FALSE(removal_differs_from_zeroing(model_of(R"("model.qk_norm": "head")"), head));
}

TEST(SharedLayers, AreCountedOnceAndKeepWhatAnyLayerUses) {
  const std::string shared = R"("model.shared_layers": "all")";
  const Architecture one = model_of(R"("model.layers": 1)");
  EXPECT_EQ(shapes_of(model_of(shared)), shapes_of(one));
  EXPECT_EQ(forward_flops(model_of(shared), 8), forward_flops(model_of(""), 8));
  EXPECT_EQ(shapes_of(model_of(shared + R"(, "model.remove": ["layers.0", "layers.1.heads.0"])")), shapes_of(one));
  EXPECT_EQ(shapes_of(model_of(shared + R"(, "model.remove": "layers.*.heads.0")")),
            shapes_of(model_of(R"("model.layers": 1, "model.remove": "layers.0.heads.0")")));
  const Architecture ffn = model_of(R"("model.shared_layers": "ffn")");
  EXPECT_EQ(names_ending(ffn, "up.weight").size(), 1);
  EXPECT_EQ(names_ending(ffn, "query.weight").size(), 3);
}

TEST(SharedLayers, AreFrozenInAllIfInOne) {
  const std::string shared = R"("model.shared_layers": "all", "model.remove": "layers.0", "model.freeze": )";
  for (const std::string part : {"", ".ffn", ".heads.1", ".neurons.2-5"}) {
    EXPECT_EQ(frozen_count(shared + "\"layers.2" + part + "\""),
              frozen_count(R"("model.freeze": "layers.2)" + part + "\""))
        << part;
  }
}

TEST(ValueResidual, ComesFromTheFirstAttentionThatIsLeft) {
  const std::string on = R"("model.value_residual": true, )";
  const auto borrowers = [&](const std::string& more) { return names_ending(model_of(on + more), "residual.weight"); };
  EXPECT_EQ(borrowers(R"("model.layers": 3)").size(), 2);
  for (const char* more :
       {R"("model.remove": "layers.0.attention")", R"("model.mixing": ["ffn", "window", "attention"])",
        R"("model.remove": ["layers.0.heads.0", "layers.1.heads.1"])"}) {
    EXPECT_THAT(borrowers(more), testing::ElementsAre("layers.2.attention.value_residual.weight")) << more;
  }
  const Architecture model = model_of(on + R"("model.layers": 3)");
  EXPECT_TRUE(removal_differs_from_zeroing(model, {SiteKind::kLayer, 0}));
  EXPECT_FALSE(removal_differs_from_zeroing(model, {SiteKind::kHead, 1}));
}

// No CPU can run cuDNN's attention, so this reads the graph.
TEST(AttentionSoftcap, TurnsCudnnOff) {
  const auto calls_cudnn = [](const std::string& settings) {
    const Architecture model = model_of(settings);
    Computation forward;
    forward.output("logits", Transformer(model, {1, 8}, {.compute = DType::kBF16, .fused_attention = true}).logits());
    return to_stablehlo(forward).text.find("__cudnn$fmha") != std::string::npos;
  };
  EXPECT_TRUE(calls_cudnn(R"("model.qk_norm": "head", "model.attention_scale": 1, "model.value_residual": true,
                             "model.attention_gate": true)"));
  EXPECT_FALSE(calls_cudnn(R"("model.softcap.attention": 50)"));
}

}  // namespace
}  // namespace ablate
