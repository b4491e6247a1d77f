#include "ablate/stats/sequential.h"

#include <gmock/gmock.h>

#include <cmath>

#include "ablate/base/random.h"
#include "ablate/stats/student_t.h"

namespace ablate {
namespace {

// Student's t nears the normal as 1 / the groups' size, so two sizes give the limit.
double normal_crossing(int64_t count, double nominal_level) {
  const auto with_groups_of = [&](int64_t size) {
    std::vector<int64_t> looks;
    for (int64_t look = 1; look <= count; ++look) looks.push_back(look * size);
    return chance_of_crossing(looks, nominal_level);
  };
  return 2 * with_groups_of(40) - with_groups_of(20);
}

// Pocock's nominal levels for equal groups (Biometrika 64, 1977), which are for the normal, and given to four places.
TEST(Sequential, AgreesWithPococksTable) {
  struct Row {
    int64_t looks;
    double alpha;
    double nominal;
  };
  for (const Row row : {Row{2, 0.05, 0.0294}, Row{3, 0.05, 0.0221}, Row{4, 0.05, 0.0182}, Row{5, 0.05, 0.0158},
                        Row{10, 0.05, 0.0106}, Row{2, 0.01, 0.0056}, Row{3, 0.01, 0.0041}, Row{5, 0.01, 0.0028}}) {
    EXPECT_LT(normal_crossing(row.looks, row.nominal - 1e-4), row.alpha) << row.looks;
    EXPECT_GT(normal_crossing(row.looks, row.nominal + 1e-4), row.alpha) << row.looks;
  }
}

TEST(Sequential, ErrsAsOftenAsItSaysWithFewValues) {
  constexpr int kTrials = 100'000;
  const SequentialTest test = {3, 12};
  std::vector<double> bounds(test.most + 1, INFINITY);
  for (int64_t n = test.least; n <= test.most; ++n) bounds[n] = t_upper_quantile(test.nominal_level(0.05) / 2, n - 1);
  double crossed = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    double sum = 0;
    double squares = 0;
    bool crosses = false;
    for (int64_t n = 1; n <= test.most && !crosses; ++n) {
      const double x = Random(trial).at(n).normal();
      sum += x;
      squares += x * x;
      crosses = n >= test.least && std::abs(sum) > bounds[n] * std::sqrt((n * squares - sum * sum) / (n - 1));
    }
    crossed += crosses ? 1 : 0;
  }
  EXPECT_NEAR(crossed / kTrials, 0.05, 3 * std::sqrt(0.05 * 0.95 / kTrials));
}

TEST(Sequential, TheRepeatedPInvertsTheNominalLevel) {
  const SequentialTest test = {2, 9};
  for (const double alpha : {0.5, 0.05, 0.003, 1e-9})
    EXPECT_NEAR(test.repeated_p(test.nominal_level(alpha)) / alpha, 1, 1e-9) << alpha;
  EXPECT_EQ((SequentialTest{4, 4}.nominal_level(0.05)), 0.05);
}

}  // namespace
}  // namespace ablate
