#include <gmock/gmock.h>

#include <set>

#include "ablate/base/json.h"
#include "ablate/graph/gradient.h"
#include "support/backend.h"
#include "traced/small_graph.h"

namespace ablate {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TracedGraph graph_with(const std::string& old = "", const std::string& text = "") {
  std::string body = small_graph_body();
  return {sealed_graph(body.replace(body.find(old), old.size(), text)), "a.graph"};
}

TEST(GraphFile, RefusesEveryCutAndEveryChangedByte) {
  const std::string whole = sealed_graph(small_graph_body());
  for (size_t place = whole.find(','); place < whole.size(); place += 7) {
    std::string changed = whole;
    changed[place] = static_cast<char>(changed[place] + 1);
    for (const std::string& bytes : {changed, whole.substr(0, place)})
      EXPECT_THAT([&] { TracedGraph(bytes, "a.graph"); }, ThrowsMessage<InputError>(HasSubstr("a.graph"))) << place;
  }
}

TEST(GraphFile, AsksForAnUpgradeForALaterFormatOrOp) {
  EXPECT_THROW(TracedGraph(sealed_graph(small_graph_body(), 2), "a.graph"), NewerFormat);
  EXPECT_THAT([] { graph_with("\"pad\"", "\"warp\""); },
              ThrowsMessage<NewerFormat>(HasSubstr("no op 'warp'; upgrade")));
}

TEST(GraphFile, DigestFollowsWhatIsComputedAndNotTheLines) {
  EXPECT_EQ(graph_with("a.py:10", "b.py:77").digest(), graph_with().digest());
  EXPECT_NE(graph_with("0.5", "0.4").digest(), graph_with().digest());
}

TEST(GraphFile, NamesTheLineThatLimitsTheLength) {
  graph_with().check_sizes(1, 64);
  EXPECT_THAT([] { graph_with().check_sizes(1, 65); },
              ThrowsMessage<InputError>(testing::AllOf(HasSubstr("a.py:8: "), HasSubstr("needs length <= 64"))));
}

TEST(BuildTraced, ComputesTheGraphAndStopsAFrozenGradient) {
  const Tensor x = input("x", DType::kF32, {1, 2, 4});
  Tensor scale = input("scale", DType::kF32, {4});
  TracedHost host = plain_host();
  host.parameter = [&](const TracedParameter&) { return scale; };
  host.linear = [](const TracedLinear& layer, const Tensor& rows) {
    EXPECT_EQ(layer.weight->name, "mix.weight");
    EXPECT_TRUE(layer.by_token);
    return rows * 10;
  };
  const Tensor y = build_traced(graph_with(), {{"x", x}}, host);
  Computation computation{"small"};
  computation.output("y", y);
  computation.output("frozen", gradients(sum(y), {scale})[0]);
  const HostArrays results =
      run_on_host(computation, {{"x", HostArray::of(std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8}, {1, 2, 4})},
                                {"scale", HostArray::vector<float>({1, 0, -1, 2})}});
  EXPECT_THAT(to_vector(results.at("y")), ElementsAre(20, 40, 60, 80, 102, 120, 134, 176));
  EXPECT_THAT(to_vector(results.at("frozen")), testing::Each(0));
}

TEST(Starts, DependOnTheSeedAndThePlace) {
  const auto start = [](const char* place, int64_t seed) {
    return to_vector(graph_with().start("scale", place, seed));
  };
  EXPECT_THAT(start("a", 1), ElementsAre(2, testing::Lt(2), 2, testing::Lt(2)));
  EXPECT_EQ(start("a", 1), start("a", 1));
  EXPECT_NE(start("a", 1), start("a", 2));
  EXPECT_NE(start("a", 1), start("b", 1));
}

// An example of two tokens lies at the start of one batch, and behind another example in the other.
TEST(PairedBits, FollowTheTokenAndNotItsPlace) {
  using enum DrawSite::Axis;
  const auto scores = [](const std::vector<uint32_t>& keys, const std::vector<int32_t>& positions, const char* name) {
    const int64_t length = std::ssize(keys);
    DrawKeys given;
    given.tokens = input("keys", DType::kU32, {1, length});
    given.positions = input("positions", DType::kI32, {1, length});
    DrawSite site;
    site.name = name;
    site.shape = {1, 2, length, length};
    site.axes = {kBatch, kOther, kLength, kLength};
    Computation computation{"bits"};
    computation.output("bits", slice(slice(paired_bits(site, given), 2, length - 2, length), 3, length - 2, length));
    const HostArrays values = {{"keys", HostArray::of(keys, {1, length})},
                               {"positions", HostArray::of(positions, {1, length})}};
    return to_vector<uint32_t>(run_on_host(computation, values).at("bits"));
  };
  const std::vector<uint32_t> alone = scores({11, 12}, {0, 1}, "drop.0");
  EXPECT_EQ(alone, scores({7, 8, 9, 11, 12}, {0, 1, 2, 0, 1}, "drop.0"));
  EXPECT_NE(alone, scores({11, 12}, {0, 1}, "drop.1"));
  EXPECT_EQ(std::set(alone.begin(), alone.end()).size(), 8);
}

}  // namespace
}  // namespace ablate
