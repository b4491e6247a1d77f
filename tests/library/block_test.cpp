#include "ablate/block.h"

#include "ablate/models/custom_layers.h"
#include "ablate/models/size.h"
#include "ablate/models/transformer.h"
#include "support/backend.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using testing::HasSubstr;

Architecture model_with(const BlocksConfig& blocks, ModelConfig config = {}) {
  config.width = 8;
  config.layer.heads = 2;
  config.layer.blocks = blocks;
  return {config, {formats::kClassify, 11, {"a", "b"}, 8}, KeyLocations({"study.yaml"})};
}

// Under a name of its own, since a name is taken for good.
std::string registered(const BlockFunction& block) {
  static int count = 0;
  std::string name = strf("block{}", count++);
  register_block(name, block);
  return name;
}

// For three texts, two of which share a row.
std::vector<float> logits_of(const Architecture& model) {
  Split split;
  split.ids = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1, 2, 3};
  split.offsets = {0, 3, 7, 13};
  split.classes = {0, 1, 0};
  const BatchShape shape = {2, 8, 3};
  HostArrays inputs = HostBatch(model, shape, split, pack({3, 4, 6}, 8)).arrays;
  for (Parameter parameter : parameters_of(model)) {
    parameter.init = Init::kNormal;
    inputs[parameter.name] = initial_value(parameter, 0.5, 0);
  }
  Computation forward{"forward"};
  forward.output("logits", Transformer(model, shape).logits());
  return to_vector(run_on_host(forward, inputs).at("logits"));
}

Value usual_attention(const BlockSite& site, const Value& x) {
  const Value visible = site.visible();
  const auto heads = [&](const char* name) {
    Value projected = site.linear(name, reshape(x, {visible.dim(0), visible.dim(1), -1}), site.width());
    if (name[0] != 'v') projected = site.rotate(reshape(projected, {x.dim(0), site.heads(), -1}));
    return transpose(reshape(projected, {visible.dim(0), visible.dim(1), site.heads(), -1}), {0, 2, 1, 3});
  };
  const Value scores =
      matmul(heads("query"), transpose(heads("key"), {0, 1, -1, -2})) / sqrt(Value(4)) + site.position_bias();
  const Value masked = where(reshape(visible, {visible.dim(0), 1, visible.dim(1), -1}), scores, -1e30);
  const Value raised = exp(masked - max(masked, -1));
  const Value mixed = matmul(raised / sum(raised, -1), heads("value"));
  return site.linear("output", reshape(transpose(mixed, {0, 2, 1, 3}), x.shape()), site.width());
}

Value usual_ffn(const BlockSite& site, const Value& x) {
  const Value up = site.linear("up", x, site.ffn_width());
  const Value same = concat({slice(up, -1, 0, 5), slice(up, -1, 5, up.dim(-1))}, -1);
  return site.linear("down", gelu(same), site.width());
}

TEST(OwnBlocks, CanRebuildTheUsualOnes) {
  const BlocksConfig own = {BlockChoice{registered(usual_attention)}, BlockChoice{registered(usual_ffn)}};
  // The last two narrow their last layer to one token of each text.
  for (const ModelConfig& config :
       {ModelConfig{}, ModelConfig{.layer = {.position = Position::kRotary}},
        ModelConfig{.layer = {.position = Position::kAlibi}},
        ModelConfig{.layer = {.norm_position = NormPosition::kPost}, .pooling = Pooling::kFirst},
        ModelConfig{.type = ModelType::kDecoder, .pooling = Pooling::kLast}}) {
    EXPECT_THAT(logits_of(model_with(own, config)),
                testing::Pointwise(testing::FloatNear(1e-4), logits_of(model_with({}, config))));
  }
}

TEST(OwnBlocks, AreWarnedOfWhenTheyIgnorePositions) {
  const std::string blind = registered([](const BlockSite& site, const Value& x) { return site.linear("same", x, 8); });
  const auto warnings = [](const std::string& block, Position position) {
    return warnings_of_custom_mixers(model_with({block}, {.layer = {.position = position}}));
  };
  EXPECT_THAT(warnings(blind, Position::kRotary), testing::Contains(HasSubstr("ignores model.position: rotary")));
  EXPECT_THAT(warnings(blind, Position::kAlibi), testing::Contains(HasSubstr("position_bias()")));
  EXPECT_THAT(warnings(blind, Position::kLearned), testing::IsEmpty());
  const std::string turning = registered(
      [](const BlockSite& site, const Value& x) { return reshape(site.rotate(reshape(x, {-1, 2, 4})), x.shape()); });
  EXPECT_THAT(warnings(turning, Position::kRotary), testing::IsEmpty());
  for (const Position position : {Position::kRotary, Position::kAlibi})
    EXPECT_THAT(warnings(registered(usual_attention), position), testing::IsEmpty());
}

TEST(OwnBlocks, ComputeWhatTheirOpsSay) {
  // Each term is 0 only if its ops are right.
  const std::string roundabout = registered([](const BlockSite& site, const Value& x) {
    const Value zero = (sin(x) * sin(x) + cos(x) * cos(x) - 1) + (log(exp(x)) - x) + (silu(x) - x * sigmoid(x)) +
                       (tanh(x) - (2 * sigmoid(2 * x) - 1)) + (abs(x) - maximum(x, -x)) +
                       (relu(x) + minimum(x, 0) - stop_gradient(x)) + (softmax(x) - exp(x) / sum(exp(x), 1));
    return usual_ffn(site, site.dropout("off", x + zero, 0.5));
  });
  EXPECT_THAT(logits_of(model_with({.ffn = {roundabout}})),
              testing::Pointwise(testing::FloatNear(1e-4), logits_of(model_with({}))));
}

TEST(OwnBlocks, AreKnownByWhatTheyCompute) {
  using Start = BlockSite::Start;
  const auto digest = [](double factor, Start start, bool stops) {
    const auto block = [=](const BlockSite& site, const Value& x) {
      return site.parameter("gain", {1}, start) * factor * (stops ? stop_gradient(x) : x);
    };
    return digest_of_custom_blocks(model_with({.ffn = {registered(block)}}));
  };
  const std::string first = digest(2, Start::kOnes, false);
  EXPECT_EQ(digest(2, Start::kOnes, false), first);
  EXPECT_NE(digest(3, Start::kOnes, false), first);
  EXPECT_NE(digest(2, Start::kZeros, false), first);
  EXPECT_NE(digest(2, Start::kOnes, true), first);
  EXPECT_EQ(digest_of_custom_blocks(model_with({})), "");
}

TEST(OwnBlocks, CountTheirParameters) {
  const std::string name = registered([](const BlockSite& site, const Value& x) {
    return site.norm("inner", x) * site.parameter("gain", {site.width()}) * site.parameter("gain", {site.width()});
  });
  const int64_t without = parameter_count(model_with({}, {.layers = 1, .remove = {"layers.0.ffn"}}));
  // The layer's norm, the block's own, and the gain.
  EXPECT_EQ(parameter_count(model_with({.ffn = {name}}, {.layers = 1})), without + 16 + 16 + 8);
}

TEST(OwnBlocks, HaveTheirMistakesNamed) {
  const auto error_in = [](const BlockFunction& block) {
    return error_of([&] { parameter_count(model_with({.ffn = {registered(block)}})); });
  };
  using At = const BlockSite&;
  EXPECT_THAT(error_in([](At site, const Value& x) { return site.linear("up", x, 3); }),
              HasSubstr("must give the shape [1, 8], not [1, 3]"));
  EXPECT_THAT(error_in([](At site, const Value& x) { return site.linear("a/b", x, 8); }), HasSubstr("'a/b'"));
  EXPECT_THAT(error_in([](At site, const Value&) { return site.visible(); }), HasSubstr("model.blocks.attention"));
  EXPECT_THAT(error_in([](At, const Value& x) { return sum(x, 2); }), HasSubstr("no axis 2"));
  EXPECT_THAT(error_in([](At, const Value& x) { return matmul(x, x); }), HasSubstr("cannot be built"));
  EXPECT_THAT(error_in([](At site, const Value& x) { return x * site.parameter("p", {8}) * site.parameter("p", {1}); }),
              HasSubstr("two shapes"));
  EXPECT_THAT(error_of([] { model_with({.ffn = {"blok0"}}); }),
              HasSubstr("study.yaml: model.blocks.ffn: this program has no block 'blok0'; did you mean"));
  EXPECT_THROW(register_block(registered(usual_ffn), usual_ffn), std::invalid_argument);
}

}  // namespace
}  // namespace ablate
