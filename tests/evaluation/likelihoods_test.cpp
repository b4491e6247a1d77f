#include "ablate/evaluation/likelihoods.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "ablate/models/size.h"
#include "ablate/models/weights.h"
#include "ablate/tasks/task.h"
#include "support/backend.h"

namespace ablate {
namespace {

// Few, so that texts often begin alike, and the likeliest token is often the one that is scored.
constexpr int64_t kTokenCount = 3;

std::vector<int32_t> random_tokens(int64_t count, Random random) {
  std::vector<int32_t> tokens(count);
  for (int64_t i = 0; i < count; ++i) tokens[i] = static_cast<int32_t>(random.at(i).below(kTokenCount));
  return tokens;
}

std::vector<Alternatives> random_items(int64_t count, Random random) {
  std::vector<Alternatives> items(count);
  for (int64_t item = 0; item < count; ++item) {
    const Random own = random.at(item);
    const std::vector<int32_t> context = random_tokens(1 + own.at("length").below(9), own.at("context"));
    for (int64_t i = 0; i <= own.at("alternatives").below(4); ++i) {
      ScoredEnding each = {context, 1 + own.at(i).at("length").below(4)};
      for (const int32_t token : random_tokens(each.scored, own.at(i))) each.tokens.push_back(token);
      items[item].push_back(each);
    }
  }
  return items;
}

// Every weight is random and large, so that a token which reads the wrong one shows.
struct RandomDecoder {
  explicit RandomDecoder(const std::string& keys) {
    ModelConfig config{.layers = 2, .width = 8, .layer = {.heads = 2, .ffn_width = 6}};
    fields_of(config).assign_all(Json::parse(keys), {"test"});
    model = Architecture(config, {format_named("causal_lm"), kTokenCount, {}, 16}, {});
    HostArrays weights;
    for (const Parameter& parameter : parameters_of(model)) {
      HostArray& values = weights[parameter.name] = random_array(parameter.shape(), Random(1).at(parameter.name));
      for (float& value : values.mutable_values<float>())
        value = 0.4F * value + (parameter.init == Init::kOnes ? 1.0F : 0.0F);
    }
    tensors = as_source(model, weights, "test");
  }

  // Each alternative as an example of its own, in the plain forms.
  std::vector<Likelihood> one_by_one(const std::vector<Alternatives>& items) const {
    Split split;
    for (const Alternatives& item : items) {
      for (const ScoredEnding& each : item) {
        split.ids.insert(split.ids.end(), each.input().begin(), each.input().end());
        split.offsets.push_back(std::ssize(split.ids));
        split.token_labels.resize(split.ids.size() - each.scored, kNoLabel);
        split.token_labels.insert(split.token_labels.end(), each.tokens.end() - each.scored, each.tokens.end());
      }
    }
    const Evaluator evaluator(model, {&split}, {.packing = false});
    const Mesh mesh = test_backend().device(0);
    const Predictions all =
        evaluator.run(test_backend().compile(evaluator.computation()), mesh, upload_weights(mesh, model, tensors), 0);
    std::vector<Likelihood> found(split.size());
    for (int64_t i = 0; i < all.size(); ++i) {
      Likelihood& own = found[all.examples[i]];
      own = {own.log_probability - all.losses[i], own.is_greedy && all.classes[i] == all.labels[i]};
    }
    return found;
  }

  Architecture model;
  SourceTensors tensors;
};

void expect_as_one_by_one(const std::string& keys, int64_t devices = 1) {
  SCOPED_TRACE(keys);
  const RandomDecoder decoder(keys);
  const std::vector<Alternatives> items = random_items(30, Random(0).at(keys));
  const LikelihoodPlan plan(
      items,
      {.forward = {.forms = forms_for(Platform::kCpu, devices)}, .devices = devices, .most_tokens = 60 / devices});
  const Mesh mesh = devices == 1 ? test_backend().device(0) : test_backend().all_devices();
  const auto shared = plan.run(decoder.model, test_backend().compile(plan.computation(decoder.model)), mesh,
                               upload_weights(mesh, decoder.model, decoder.tensors));
  const std::vector<Likelihood> expected = decoder.one_by_one(items);
  size_t next = 0;
  for (const std::vector<Likelihood>& item : shared) {
    for (const Likelihood& each : item) {
      EXPECT_NEAR(each.log_probability, expected.at(next).log_probability, 1e-4);
      EXPECT_EQ(each.is_greedy, expected.at(next++).is_greedy);
    }
  }
  EXPECT_EQ(next, expected.size());
  EXPECT_GT(std::ranges::count(expected, true, &Likelihood::is_greedy), 0);
}

TEST(Likelihoods, SharingChangesNoneUnderAnyMixer) {
  // Each is followed by a layer that reads its result at other tokens.
  std::vector<std::string> mixers = Mixer::registry().names();
  mixers.emplace_back("attention");
  expect_as_one_by_one(compact_json({{"model.mixing", mixers}, {"model.layers", mixers.size()}, {"model.window", 3}}));
}

TEST(Likelihoods, SharingChangesNoneWithTheLayersOptions) {
  expect_as_one_by_one(R"({"model.position": ["rotary", "alibi"], "model.kv_heads": 1, "model.qk_norm": "head",
      "model.attention_gate": true, "model.value_residual": true, "model.parallel_residual": true,
      "model.softcap.logits": 2, "model.experts.count": 3, "model.experts.active": 2})");
}

TEST(Likelihoods, SharingChangesNoneWithoutLayers) { expect_as_one_by_one(R"({"model.remove": "layers.*"})"); }

TEST(Likelihoods, SeveralDevicesGiveTheSame) {
  expect_as_one_by_one(R"({"model.mixing": ["convolution", "attention"]})", 4);
}

TEST(Likelihoods, TheStreamHasOneRowForEachDifferentStart) {
  const std::vector<Alternatives> items = random_items(40, Random(5));
  std::set<std::vector<int32_t>> starts;
  for (const Alternatives& item : items) {
    for (const ScoredEnding& each : item) {
      for (auto end = each.tokens.begin() + 1; end != each.tokens.end(); ++end)
        starts.emplace(each.tokens.begin(), end);
    }
  }
  EXPECT_EQ(LikelihoodPlan(items, {}).rows(), std::ssize(starts));
}

}  // namespace
}  // namespace ablate
