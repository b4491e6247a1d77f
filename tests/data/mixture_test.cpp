#include "ablate/data/mixture/mixture.h"

#include <gtest/gtest.h>

#include <numeric>

namespace ablate {
namespace {

TEST(Mixture, EachDrawGoesToOneSourceAndNoneStraysFromItsShare) {
  for (int64_t seed = 0; seed < 50; ++seed) {
    const Random random(seed);
    std::vector<MixtureSource> sources(2 + seed % 5);
    double total = 0;
    for (size_t i = 0; i < sources.size(); ++i) {
      const bool is_left_out = static_cast<int64_t>(i) == random.at("none").below(8);
      total += sources[i].share = is_left_out ? 0 : random.at(i).uniform();
    }
    for (MixtureSource& source : sources) source.share /= total;
    const int64_t first = seed % 2 == 0 ? 0 : 1'000'000'000'000;
    for (int64_t draws = first; draws < first + 200; ++draws) {
      const std::vector<int64_t> counts = draws_by_source(sources, draws, random);
      const std::vector<int64_t> next = draws_by_source(sources, draws + 1, random);
      ASSERT_EQ(std::reduce(counts.begin(), counts.end()), draws);
      for (size_t i = 0; i < sources.size(); ++i) {
        ASSERT_GE(next[i], counts[i]);
        const double most_off = sources[i].share == 0 ? 0 : static_cast<double>(sources.size());
        ASSERT_NEAR(static_cast<double>(counts[i]), sources[i].share * static_cast<double>(draws), most_off);
      }
    }
  }
}

}  // namespace
}  // namespace ablate
