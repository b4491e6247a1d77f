#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/base/json.h"
#include "ablate/base/parallel.h"
#include "ablate/base/random.h"
#include "support/scratch.h"

namespace ablate {
namespace {

using testing::HasSubstr;

TEST(Suggest, NamesTheNearestWordOrListsThemAll) {
  EXPECT_EQ(suggest("model.haeds", {"model.width", "model.heads"}), "did you mean 'model.heads'?");
  EXPECT_EQ(suggest("banana", {"gelu", "relu"}), "choose from gelu, relu");
}

TEST(Suggest, MendsSlipsOfTheFinger) {
  const std::vector<std::string> known = {"sinusoidal",         "rotary", "model.layers",
                                          "model.rotary.theta", "--out",  "--on"};
  for (const auto& [typed, meant] : std::map<std::string, std::string>{{"sinusoid", "sinusoidal"},
                                                                       {"ortary", "rotary"},
                                                                       {"model.n_layers", "model.layers"},
                                                                       {"Model.rotary_theta", "model.rotary.theta"},
                                                                       {"--ot", "--out"}}) {
    EXPECT_EQ(suggest(typed, known), "did you mean '" + meant + "'?");
  }
  EXPECT_EQ(suggest("f1_mecro", {"f1_macro", "f1_micro"}), "did you mean 'f1_macro' or 'f1_micro'?");
}

TEST(Suggest, TakesNoOtherMethodForASlip) {
  const std::vector<std::string> known = {"relu", "gelu", "geglu",    "adamw", "sgd",  "bf16", "resnet-50", "mse",
                                          "mae",  "nfkc", "f1_macro", "head",  "text", "none", "kv_heads",  "norm"};
  for (const char* typed :
       {"relu2",     "selu", "elu",  "prelu", "reglu",    "glu",   "adam", "nadamw", "sgdw",    "f16",     "fp16",
        "resnet-34", "rmse", "mape", "nfkd",  "f1_micro", "heads", "test", "rope",   "k_heads", "qk_norm", ""}) {
    EXPECT_THAT(suggest(typed, known), testing::StartsWith("choose from ")) << typed;
  }
}

TEST(Text, ParsesOnlyWholeFiniteNumbers) {
  EXPECT_EQ(parse_number("1e-3"), 1e-3);
  EXPECT_FALSE(parse_number("nan"));
  EXPECT_FALSE(parse_integer("12x"));
  EXPECT_EQ(human_count(1250000), "1.25M");
  EXPECT_EQ(human_duration(125), "2m 05s");
}

TEST(Hash, MatchesTheStandardsExample) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(git_blob_id("abc"), "f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f");
  EXPECT_NE(Sha256().field("ab").field("c").hex(), Sha256().field("a").field("bc").hex());
}

TEST(AtomicFile, LeavesTheOldContentsUntilCommitted) {
  const Scratch scratch;
  const fs::path path = scratch.write("a/b.txt", "old");
  {
    AtomicFile(path).append("new");
  }
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(path.parent_path()), {}), 1);
}

TEST(FileLock, AdmitsOneHolder) {
  const Scratch scratch;
  FileLock second(scratch.path() / "lock");
  {
    FileLock first(scratch.path() / "lock");
    first.lock();
    EXPECT_FALSE(second.try_lock());
  }
  EXPECT_TRUE(second.try_lock());
}

TEST(Random, IsStableAndNormal) {
  // SplitMix64's first output from state 0. Stored runs depend on these bits.
  EXPECT_EQ(Random(0).bits(), 0xe220a8397b1dcdafU);
  constexpr int kCount = 40000;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kCount; ++i) {
    const double x = Random(7).at("weights").at(i).normal();
    sum += x;
    squares += x * x;
  }
  EXPECT_NEAR(sum / kCount, 0, 0.02);
  EXPECT_NEAR(squares / kCount, 1, 0.03);
  auto order = Random(1).permutation(5);
  std::ranges::sort(order);
  EXPECT_THAT(order, testing::ElementsAre(0, 1, 2, 3, 4));
}

TEST(Json, RefusesBrokenDeepAndNewerRecords) {
  EXPECT_THAT(error_of([] { parse_json("{\n\"a\": }", "x.json"); }), HasSubstr("x.json:2: not valid JSON"));
  EXPECT_THAT(error_of([] { parse_json(std::string(100000, '['), "x.json"); }), HasSubstr("nests deeper"));
  EXPECT_THAT(error_of([] { parse_record(R"({"format": 2})", "x.json", 1); }), HasSubstr("upgrade ablate"));
}

TEST(ParallelFor, RethrowsTheFirstFailure) {
  const auto work = [](int64_t i) {
    if (i >= 3) reject("row {}", i);
  };
  EXPECT_EQ(error_of([&] { parallel_for(100, work, 4); }), "row 3");
}

}  // namespace
}  // namespace ablate
