#include "ablate/extend.h"

#include <nlohmann/json.hpp>

#include "ablate/models/pretrained/family.h"
#include "ablate/study/config/run_config.h"
#include "ablate/study/variants/variant_code.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

// A name is taken for good.
std::string new_name() {
  static int count = 0;
  return strf("kind{}", count++);
}

RunConfig config_with(const Json& settings) {
  RunConfig config;
  config.model.width = 8;
  config.train.steps = 10;
  fields_of(config).assign_all(settings, {});
  return config;
}

Architecture architecture_with(const Json& settings) {
  return {config_with(settings).model, {formats::kClassify, 11, {"a", "b"}, 8}, {}};
}

TEST(OwnKinds, AreKnownByWhatTheyCompute) {
  const auto digest = [](const Json& settings) {
    const Split rows = {.offsets = {0, 1}, .ids = {1}};
    return digest_of_own_code(architecture_with(settings), config_with(settings).train, rows);
  };
  const std::map<std::string, std::function<void(const KindInfo&, double)>> kinds = {
      {"model.mixing",
       [](auto& kind, double by) { register_mixer(kind, [=](auto&, auto& x, auto&) { return x * by; }); }},
      {"model.ffn",
       [](auto& kind, double by) {
         register_ffn(kind, [=](const LayerScope& at, const Tensor& x, auto&) {
           at.add_loss("size", mean(x) * by);
           return x;
         });
       }},
      {"train.optimizer",
       [](auto& kind, double by) { register_optimizer(kind, [=](auto& step, auto&) { return step.grad() * by; }); }},
      {"train.schedule",
       [](auto& kind, double by) {
         register_schedule(kind, [=](auto& time, auto&) { return time.step == 7 ? by : 1; });
       }},
      {"task", [](auto& kind, double by) {
         register_task(kind, {"classify", [=](auto& logits, auto&, auto&) { return mean(logits) * by; }});
       }}};
  for (const auto& [key, add] : kinds) {
    std::vector<std::string> digests;
    for (const double by : {2, 2, 3}) {
      const KindInfo kind = {new_name()};
      add(kind, by);
      digests.push_back(digest({{key, kind.name}}));
    }
    EXPECT_EQ(digests[0], digests[1]) << key;
    EXPECT_NE(digests[0], digests[2]) << key;
  }
  EXPECT_EQ(digest(Json::object()), "");
}

TEST(OwnKinds, LeaveNoKeyInAModelThatHasNoneOfThem) {
  const std::string name = new_name();
  const std::string key = "model." + name + ".gain";
  register_ffn({name, {{"gain", 2}}},
               [](auto&, const Tensor& x, const KeyValues& keys) { return x * keys.at("gain"); });
  EXPECT_FALSE(architecture_with(Json::object()).to_json().contains(key));
  EXPECT_EQ(architecture_with({{"model.ffn", name}, {key, {3, 4}}}).to_json()[key], Json({3.0, 4.0}));
}

TEST(OwnKinds, CanRenameAFamilysParts) {
  register_family(
      {"renamed", "llama", "Renamed", {{"model.ffn", "geglu"}}, {{"hidden_size", "dim"}}, {{"q_proj", "wq"}}});
  const Family& family = *find_family("renamed");
  EXPECT_EQ(family.places_of("layers.3.attention.query.weight", HeadKind::kCausalLm, true).at(0).theirs,
            "model.layers.3.self_attn.wq.weight");
  EXPECT_EQ(std::ranges::find(family.keys, "model.width", &ConfigKey::ours)->theirs, "dim");
  EXPECT_EQ(std::ranges::count(family.keys, "model.ffn", &ConfigKey::ours), 0);
  EXPECT_EQ(Json::parse(family.settings)["model.ffn"], "geglu");
}

TEST(OwnKinds, HaveTheirMistakesNamed) {
  const auto same = [](const LayerScope&, const Tensor& x, const KeyValues&) { return x; };
  const auto loss = [](const Tensor& logits, const Tensor&, const KeyValues&) { return logits; };
  const auto expect = [](const auto& work, const char* message) {
    EXPECT_THAT(error_of<std::invalid_argument>(work), testing::HasSubstr(message));
  };
  expect([] { KeyValues{"mine", {{"gain", 1}}}.at("gian"); },
         "'mine' asks for the key 'gian', and was registered with gain");
  expect([&] { register_mixer({"window"}, same); }, "'window' is taken");
  expect([&] { register_ffn({"Mine"}, same); }, "lower-case");
  expect([&] { register_ffn({"rotary", {{"theta"}}}, same); }, "'model.rotary.theta' is taken");
  expect([&] { register_task({new_name()}, {"masked_lm", loss}); }, "cannot be like masked_lm");
  expect([&] { register_task({new_name()}, {"classify", loss, {{"accuracy"}}}); }, "'accuracy' is taken");
  expect([&] { register_family({"bert", "roberta", "Bert"}); }, "'bert' is taken");
  expect([&] { register_family({"mine", "llama", "Mine", {}, {}, {{"q_prj", "wq"}}}); }, "did you mean 'q_proj'");
}

}  // namespace
}  // namespace ablate
