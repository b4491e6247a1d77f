#include <gmock/gmock.h>

#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/study/leaks/probes.h"
#include "support/backend.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr int64_t kLeakWidth = 8;
using RowsBlock = std::function<Tensor(const Scope& at, const RowInputs& in)>;

Architecture leak_model(ModelType type, int64_t max_length) {
  ModelConfig config;
  config.type = type;
  config.width = kLeakWidth;
  config.layer.heads = 2;
  return {config, {formats::kClassify, 11, {"a", "b"}, max_length}, KeyLocations({"study.yaml"})};
}

ProbedUse::Forward laid_out(BlockRows rows, const RowsBlock& block) {
  return [=](const Scope& at, const Tensor& x) {
    return in_rows(at, rows, x, [&](const RowInputs& in) { return block(at, in); });
  };
}

ProbeFindings findings_of(ModelType type, const RowsBlock& block, int64_t length = 32) {
  const Architecture model = leak_model(type, length);
  const ProbedUse use = {&model.layers[0],
                         "layers.0.attention",
                         kLeakWidth,
                         length,
                         laid_out(BlockRows::kOwn, block),
                         laid_out(BlockRows::kPacked, block)};
  return perturb(probe_of(model, use), test_backend());
}

ProbeFindings findings_in_attention(bool on_weights, const RowsBlock& block) {
  const Architecture model = leak_model(ModelType::kDecoder, 16);
  const ProbedUse use = {&model.layers[0],
                         "layers.0.attention.scores",
                         2 * kProbeFeaturesOfHead,
                         16,
                         inside_attention(on_weights, laid_out(BlockRows::kOwn, block)),
                         inside_attention(on_weights, laid_out(BlockRows::kPacked, block))};
  return perturb(probe_of(model, use), test_backend());
}

// Each place gets what is that far after it on the axis, or 0.
Tensor ahead(const Tensor& x, int64_t distance, int64_t axis = 1) {
  const int64_t length = x.dim(axis);
  if (distance > 0) return slice(pad(x, axis, 0, distance), axis, distance, length + distance);
  return slice(pad(x, axis, -distance, 0), axis, 0, length);
}

Tensor zero_gate(const Scope& at) { return at.parameter("gate", {Units::plain(1)}, Init::kZeros); }

Tensor masked_attention(const Scope& /*at*/, const RowInputs& in) {
  return matmul(masked_softmax(matmul(in.x, in.x, Transposed::kRight), in.mask), in.x);
}

TEST(Leaks, TheFutureIsFoundHoweverItHides) {
  const std::map<std::string, RowsBlock> blocks = {
      {"gate", [](auto& at, auto& in) { return in.x + relu(-zero_gate(at)) * ahead(in.x, 1); }},
      {"faint", [](auto&, auto& in) { return in.x + ahead(in.x, 1) * 1e-4; }},
      {"no gradient", [](auto&, auto& in) { return in.x + stop_gradient(ahead(in.x, 1)); }},
      {"in training", [](auto& at, auto& in) { return at.options().dropout ? ahead(in.x, 1) : in.x; }},
      {"one place",
       [](auto&, auto& in) { return select(unsqueeze(equal(in.positions, 21), 2), ahead(in.x, 1), in.x); }}};
  for (const auto& [name, block] : blocks)
    EXPECT_THAT(findings_of(ModelType::kDecoder, block).leaks, ElementsAre(Leak::kLaterTokens)) << name;
  const RowsBlock far = [](auto&, auto& in) { return in.x + ahead(in.x, 500); };
  EXPECT_THAT(findings_of(ModelType::kDecoder, far, 512).leaks, ElementsAre(Leak::kLaterTokens));
}

TEST(Leaks, OtherRowsAndPaddingAreFound) {
  const RowsBlock over_batch = [](auto&, auto& in) { return in.x - sum(in.x, {0}) * 0.01; };
  EXPECT_THAT(findings_of(ModelType::kEncoder, over_batch).leaks, ElementsAre(Leak::kOtherExamples));
  const std::map<std::string, RowsBlock> blocks = {
      {"mean", [](auto&, auto& in) { return in.x + unsqueeze(sum(in.x, {1}), 1) / static_cast<double>(in.x.dim(1)); }},
      {"flip", [](auto&, auto& in) { return flip(in.x, {1}); }},
      {"bias", [](auto& at, auto& in) { return ahead(in.x + zero_gate(at), 1); }}};
  for (const auto& [name, block] : blocks)
    EXPECT_THAT(findings_of(ModelType::kEncoder, block).leaks, ElementsAre(Leak::kPadding)) << name;
}

TEST(Leaks, RightBlocksPassAndPackOnlyIfTheyMay) {
  const RowsBlock by_position = [](auto&, auto& in) {
    return select(unsqueeze(greater(in.positions, 0), 2), ahead(in.x, -1), 0);
  };
  // The row's greatest number cancels, but for rounding.
  const RowsBlock stabilized = [](auto&, auto& in) {
    const Tensor powers = exp(in.x - max(in.x, {0, 1, 2}));
    return cumsum(powers * in.x, 1) / cumsum(powers, 1);
  };
  const RowsBlock from_the_start = [](auto& at, auto& in) {
    return masked_attention(at, in) + iota(DType::kF32, in.x.shape(), 1);
  };
  const RowsBlock both_sides = [](auto&, auto& in) { return ahead(in.x, 1) + ahead(in.x, -1); };
  for (const auto& [type, block, packs] :
       std::vector<std::tuple<ModelType, RowsBlock, bool>>{{ModelType::kDecoder, masked_attention, true},
                                                           {ModelType::kEncoder, masked_attention, true},
                                                           {ModelType::kDecoder, by_position, true},
                                                           {ModelType::kDecoder, stabilized, false},
                                                           {ModelType::kDecoder, from_the_start, false},
                                                           {ModelType::kEncoder, both_sides, false}}) {
    const ProbeFindings found = findings_of(type, block);
    EXPECT_THAT(found.leaks, IsEmpty());
    EXPECT_EQ(found.packs, packs);
  }
}

TEST(Leaks, ABlockThatCountsFromTheRowsStartIsNotPackedThoughShortExamplesHideIt) {
  using Rule = std::function<Tensor(const Tensor& query, const Tensor& key)>;
  const std::map<std::string, Rule> rules = {
      {"two chunks", [](auto& query, auto& key) { return less(query, 16) | at_least(key, 16); }},
      {"a sink and a window", [](auto& query, auto& key) { return equal(key, 0) | less(query - key, 8); }}};
  for (const auto& [name, rule] : rules) {
    const RowsBlock block = [&rule](const Scope& at, RowInputs in) {
      in.mask = in.mask & rule(iota(DType::kF32, in.mask.shape(), 1), iota(DType::kF32, in.mask.shape(), 2));
      return masked_attention(at, in);
    };
    const ProbeFindings found = findings_of(ModelType::kDecoder, block);
    EXPECT_THAT(found.leaks, IsEmpty()) << name;
    EXPECT_FALSE(found.packs) << name;
  }
}

TEST(Leaks, ScoresAreMaskedAfterTheirBlockAndWeightsAreNot) {
  const RowsBlock raised = [](auto&, auto& in) { return in.x + 0.1; };
  EXPECT_TRUE(findings_in_attention(false, raised).packs);
  EXPECT_THAT(findings_in_attention(true, raised).leaks, ElementsAre(Leak::kLaterTokens));
  const ProbeFindings earlier_key = findings_in_attention(false, [](auto&, auto& in) { return ahead(in.x, -1, 3); });
  EXPECT_THAT(earlier_key.leaks, IsEmpty());
  EXPECT_FALSE(earlier_key.packs);
  EXPECT_THAT(findings_in_attention(false, [](auto&, auto& in) { return ahead(in.x, 1, 3); }).leaks,
              ElementsAre(Leak::kLaterTokens));
}

TEST(BlockRows, OwnRowsGiveEachSequencesSumsAndTheirGradient) {
  const Architecture model = leak_model(ModelType::kDecoder, 16);
  const ProbeBatch batch = ProbeBatch::mixed(16);
  ForwardContext context = {batch.tokens(), 1, true};
  const Tensor x = input(kProbeInput, DType::kF32, {batch.shape.tokens(), 1});
  const Tensor y =
      in_rows(Scope(context, model.layers[0]), BlockRows::kOwn, x, [](const RowInputs& in) { return cumsum(in.x, 1); });
  Computation computation{"rows"};
  computation.output("y", y);
  computation.output("gradient", gradients(sum(y), {x})[0]);
  HostArrays inputs = batch.layout();
  inputs[kProbeInput] = HostArray::of(std::vector<float>(batch.shape.tokens(), 1), x.shape());
  std::vector<float> sums(batch.shape.tokens());
  std::vector<float> gradient(batch.shape.tokens());
  for (const auto& [name, start, length] : batch.sequences) {
    for (int64_t position = 0; position < length; ++position) {
      sums[start + position] = static_cast<float>(position + 1);
      gradient[start + position] = static_cast<float>(length - position);
    }
  }
  const HostArrays results = run_on_host(computation, inputs);
  EXPECT_EQ(to_vector(results.at("y")), sums);
  EXPECT_EQ(to_vector(results.at("gradient")), gradient);
}

}  // namespace
}  // namespace ablate
