#include <algorithm>
#include <set>

#include "ablate/models/size.h"
#include "ablate/models/weights.h"
#include "support/backend.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

using testing::ElementsAre;

Architecture small(const std::vector<std::string>& remove = {}) {
  return {{.layers = 3, .width = 8, .layer = {.heads = 4, .kv_heads = 2}, .remove = remove},
          {formats::kClassify, 11, {"a", "b"}, 16},
          {}};
}

std::vector<std::string> names_of(const Architecture& model, const std::string& selector) {
  std::vector<std::string> names;
  for (const Site& site : select_sites(model, selector, {})) names.push_back(site.name());
  return names;
}

HostArrays drawn(const Architecture& model, int64_t seed) {
  HostArrays weights;
  for (const Parameter& parameter : parameters_of(model)) weights[parameter.name] = initial_value(parameter, 1, seed);
  return weights;
}

TEST(Sites, KeepTheirNumbersAfterARemoval) {
  const Architecture model = small({"layers.1", "layers.2.heads.0-2", "layers.0.ffn"});
  EXPECT_THAT(names_of(model, "layers.*"), ElementsAre("layers.0", "layers.2"));
  EXPECT_THAT(names_of(model, "layers.1-2.heads.*"), ElementsAre("layers.2.heads.3"));
  EXPECT_THAT(names_of(model, "layers.*.neurons.0-7"), ElementsAre("layers.2.neurons.0-7"));
  EXPECT_THAT(error_of([&] { names_of(model, "layers.1.ffn"); }), testing::HasSubstr("matches nothing"));
}

TEST(InitialWeights, AreDrawnWholeAndThenSliced) {
  const HostArrays whole = drawn(small(), 5);
  const HostArrays cut = drawn(small({"layers.0", "layers.1.heads.0-2", "layers.1.neurons.1-30"}), 5);
  const auto expect_part = [&](const std::string& name, int64_t axis, const std::vector<int64_t>& kept) {
    EXPECT_EQ(cut.at(name).bytes(), whole.at(name).select(axis, kept).bytes()) << name;
  };
  expect_part("layers.1.attention.query.weight", 0, {6, 7});
  expect_part("layers.1.attention.key.weight", 0, {2, 3});
  expect_part("layers.1.ffn.down.weight", 1, {0, 31});
  expect_part("layers.2.ffn.up.weight", 0, axis_range(0, 32));
  EXPECT_NE(whole.at("layers.2.ffn.up.weight").bytes(), whole.at("layers.1.ffn.up.weight").bytes());
  EXPECT_NE(whole.at("layers.2.ffn.up.weight").bytes(), drawn(small(), 6).at("layers.2.ffn.up.weight").bytes());
}

TEST(Removal, OfEveryHeadLeavesOnlyTheOutputBias) {
  std::vector<std::string> left;
  for (const Parameter& parameter : parameters_of(small({"layers.0.heads.*"}))) {
    if (parameter.name.starts_with("layers.0.attention")) left.push_back(parameter.name);
  }
  EXPECT_THAT(left, ElementsAre("layers.0.attention.output.bias"));
}

TEST(Transfer, CutsWhatFitsAndDrawsTheRest) {
  const Architecture trained = small({"layers.1.heads.0"});
  const HostArrays weights = drawn(trained, 1);
  const SourceTensors source = as_source(trained, weights, "");
  ModelConfig config = small({"layers.1.heads.0-2"}).config;
  config.layers = 2;
  config.layer.ffn.choose("swiglu");
  const Architecture next(config, trained.task_spec, {});
  const WeightTransfer plan = plan_transfer(next, source);
  EXPECT_THAT(plan.fresh, testing::AllOf(testing::SizeIs(4), testing::Each(testing::HasSubstr("ffn.gate"))));
  EXPECT_THAT(plan.dropped, testing::AllOf(testing::SizeIs(16), testing::Each(testing::StartsWith("layers.2."))));
  const std::string name = "layers.1.attention.output.weight";
  const auto parameters = parameters_of(next);
  EXPECT_EQ(transfer(*std::ranges::find(parameters, name, &Parameter::name), source)->bytes(),
            weights.at(name).select(1, {4, 5}).bytes());
}

}  // namespace
}  // namespace ablate
