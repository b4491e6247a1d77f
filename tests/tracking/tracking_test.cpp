#include <cmath>
#include <limits>
#include <numeric>

#include "ablate/tracking/event_file.h"
#include "support/scratch.h"

namespace ablate {
namespace {

TEST(Histogram, LeavesOutWhatIsNotFinite) {
  const std::vector<float> values = {NAN, 3, -3, INFINITY, 0.1F};
  const Histogram histogram(values);
  EXPECT_EQ(std::tuple(histogram.least, histogram.greatest, histogram.count), std::tuple(-3, 3, 3));
  EXPECT_EQ(std::tuple(histogram.bins.front(), histogram.bins.at(15), histogram.bins.back()), std::tuple(1, 1, 1));
  EXPECT_EQ(Histogram(std::vector<float>{NAN}).count, 0);
  EXPECT_EQ(Histogram(std::vector<float>()).count, 0);
}

TEST(Histogram, TakesTheNarrowestAndWidestRanges) {
  using Limits = std::numeric_limits<float>;
  EXPECT_THAT(Histogram(std::vector<float>(5, 1)).bins, testing::ElementsAre(5));
  for (const std::vector<float>& ends : {std::vector{0.0F, Limits::denorm_min()}, {Limits::lowest(), Limits::max()}}) {
    const Histogram histogram(ends);
    EXPECT_EQ(std::pair(histogram.bins.front(), histogram.bins.back()), std::pair(1.0, 1.0));
  }
}

TEST(Histogram, SamplesEveryColumnOfALargeMatrix) {
  std::vector<float> values(1U << 20U);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i % 16 == 0 ? 1 : 0;
  const Histogram histogram(values);
  EXPECT_EQ(std::accumulate(histogram.bins.begin(), histogram.bins.end(), 0.0), values.size());
  EXPECT_NEAR(histogram.sum / histogram.count, 1.0 / 16, 0.003);
}

TEST(EventFile, KeepsTheWholeRecordsOfAFileCutAnywhere) {
  const Scratch scratch;
  const auto store = open_store(scratch.path());
  std::vector<size_t> ends;
  {
    EventFile events(*store, "run", {}, 0);
    for (const int64_t step : {1, 200, 70'000}) {
      events.add(step, Scalars{{"loss", 1}});
      ends.push_back(store->read(store->list("run").at(0))->size());
    }
  }
  const std::string whole = *store->read(store->list("run").at(0));
  const auto kept_of = [&](const std::string& bytes, int64_t first_step) {
    const std::string earlier = store->list("run").at(0);
    store->write(earlier, bytes);
    const int64_t kept = EventFile(*store, "run", {}, first_step).kept_step();
    EXPECT_EQ(store->read(earlier), "");
    store->remove(earlier);
    EXPECT_EQ(store->list("run").size(), 1);
    return kept;
  };
  EXPECT_EQ(kept_of(whole.substr(0, ends[0] - 1), 100'000), -1);
  for (size_t size = ends[0]; size < ends[1]; ++size) EXPECT_EQ(kept_of(whole.substr(0, size), 100'000), 1);
  EXPECT_EQ(kept_of(whole, 100'000), 70'000);
  EXPECT_EQ(kept_of(whole, 70'000), 200);
  std::string damaged = whole;
  damaged[ends[1] - 6] ^= 1;
  EXPECT_EQ(kept_of(damaged, 100'000), 1);
}

}  // namespace
}  // namespace ablate
