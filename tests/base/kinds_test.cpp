#include "ablate/base/kinds.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

namespace ablate {
namespace {

struct Decay {
  virtual ~Decay() = default;
  virtual void describe(Fields& fields) = 0;
  virtual double at(double step) const = 0;
  virtual std::string methods() const = 0;
  static Registry<Decay>& registry();
};

struct Flat : Decay {
  void describe(Fields& /*fields*/) override {}
  double at(double /*step*/) const override { return 1; }
  std::string methods() const override { return ""; }
};

struct Sloped : Decay {
  Sloped(std::string its_key, double usual) : key(std::move(its_key)), slope(usual) {}
  void describe(Fields& fields) override { fields.add(key, slope, "the fall in a step"); }
  double at(double step) const override { return 1 - slope * step; }
  std::string methods() const override { return strf("It falls by {}.", slope); }

  std::string key;
  double slope;
};

Registry<Decay>& Decay::registry() {
  static Registry<Decay> kinds;
  return kinds;
}

struct DecayConfig {
  void describe(Fields& fields) { decay.describe(fields, "decay", "how it falls", /*many=*/true); }
  void set(const std::string& key, const Json& value) { fields_of(*this).assign(key, value, {"study.yaml", 3}); }

  Chosen<Decay> decay{"flat"};
};

class Kinds : public testing::Test {
  void SetUp() override {
    Decay::registry() = {};
    Decay::registry().add<Flat>("flat");
    Decay::registry().add("slow", Sloped("slow.slope", 0.125));
    Decay::registry().add("fast", Sloped("fast.slope", 0.5));
  }
};

std::vector<std::string> idle_keys_of(DecayConfig config) {
  const Fields fields = fields_of(config);
  std::vector<std::string> keys;
  for (const Field& field : fields.all()) {
    if (field.idle) keys.push_back(field.key);
  }
  return keys;
}

auto is_refused_with(const std::string& words) { return testing::ThrowsMessage<InputError>(testing::HasSubstr(words)); }

TEST_F(Kinds, MayShareAKeyAndKeepTheirOwnDefaults) {
  Decay::registry().add("slower", Sloped("slow.slope", 0.0625));
  DecayConfig config;
  EXPECT_THAT(idle_keys_of(config), testing::ElementsAre("slow.slope", "fast.slope"));
  config.set("decay", "slower");
  EXPECT_THAT(idle_keys_of(config), testing::ElementsAre("fast.slope"));
  EXPECT_EQ(fields_of(config).values().at("slow.slope"), 0.0625);
  config.set("slow.slope", 0.25);
  for (const char* name : {"slow", "slower"}) EXPECT_EQ(config.decay.named(name).at(1), 0.75) << name;
}

TEST_F(Kinds, ListTheirKeysAfterTheOneThatChooses) {
  DecayConfig config;
  EXPECT_EQ(compact_json(fields_of(config).values()), R"({"decay":["flat"],"slow.slope":0.125,"fast.slope":0.5})");
  EXPECT_EQ(fields_of(config).find("decay")->type(), "one or a list of flat, slow, fast");
}

TEST_F(Kinds, KeepAKeyThatWasSetBeforeTheKindWasChosen) {
  DecayConfig config;
  config.set("slow.slope", 0.25);
  EXPECT_EQ(config.decay->at(2), 1);
  config.set("decay", "slow");
  EXPECT_EQ(config.decay->at(2), 0.5);
}

TEST_F(Kinds, ACopyHasItsOwnValues) {
  DecayConfig baseline;
  baseline.set("slow.slope", 0.25);
  DecayConfig variant = baseline;
  variant.set("decay", "slow");
  EXPECT_EQ(variant.decay->at(1), 0.75);
  variant.set("slow.slope", 1);
  EXPECT_EQ(baseline.decay.name(), "flat");
  EXPECT_EQ(baseline.decay.named("slow").at(1), 0.75);
  baseline = variant;
  EXPECT_EQ(baseline.decay->at(1), 0);
}

TEST_F(Kinds, AListRepeatsOverTheLayers) {
  DecayConfig config;
  config.set("decay", Json::array({"fast", "flat"}));
  EXPECT_EQ(config.decay.name(2), "fast");
  EXPECT_EQ(config.decay.at(2).at(1), 0.5);
  EXPECT_EQ(config.decay.at(3).at(1), 1);
}

TEST_F(Kinds, OnlyTheKeysOfKindsThatAreNotChosenAreIdle) {
  DecayConfig config;
  EXPECT_THAT(idle_keys_of(config), testing::ElementsAre("slow.slope", "fast.slope"));
  config.set("decay", Json::array({"flat", "fast"}));
  EXPECT_THAT(idle_keys_of(config), testing::ElementsAre("slow.slope"));
}

TEST_F(Kinds, EachChosenKindSpeaksOnceInTheMethods) {
  DecayConfig config;
  EXPECT_EQ(fields_of(config).find("decay")->methods(), "");
  config.set("decay", Json::array({"fast", "flat", "slow", "fast"}));
  EXPECT_EQ(fields_of(config).find("decay")->methods(), "It falls by 0.5. It falls by 0.125.");
}

TEST_F(Kinds, OneThatIsRegisteredLaterIsInNewConfigsAndInCopies) {
  const DecayConfig earlier;
  Decay::registry().add("own", Sloped("own.slope", 1));
  for (DecayConfig config : {DecayConfig(), earlier}) {
    config.set("decay", "own");
    EXPECT_EQ(config.decay->at(1), 0);
  }
}

TEST_F(Kinds, RefuseATakenNameAnUnknownOneAndAnEmptyList) {
  EXPECT_THAT([] { Decay::registry().add<Flat>("slow"); }, is_refused_with("'slow' is taken"));
  EXPECT_THAT([] { DecayConfig().decay.choose("fsat"); }, is_refused_with("did you mean 'fast'?"));
  EXPECT_THAT([] { DecayConfig().set("decay", "fsat"); }, is_refused_with("study.yaml:3: decay cannot be 'fsat'"));
  EXPECT_THAT([] { DecayConfig().set("decay", Json::array()); }, is_refused_with("study.yaml:3: decay is empty"));
}

}  // namespace
}  // namespace ablate
