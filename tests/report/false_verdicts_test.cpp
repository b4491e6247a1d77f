#include <gmock/gmock.h>

#include <array>

#include "ablate/stats/jackknife.h"
#include "report/simulated_studies.h"

namespace ablate {
namespace {

constexpr int kFewStudies = 500;

// A seed moves all its runs, and a variant's luck with a seed carries over to the other settings.
StudyOutcome across_three_settings(const Random& random, const std::array<double, 3>& gains, bool one_metric) {
  constexpr std::array<double, 3> kNoise = {0.002, 0.004, 0.03};
  std::vector<StudyOutcome> settings;
  settings.reserve(3);
  for (size_t setting = 0; setting < 3; ++setting) {
    settings.push_back(simulated_study({"baseline", "a", "b"}, 3, [&](size_t variant, int64_t seed) {
      const Random run = random.at(variant).at(seed);
      const double noise = random.at("seed").at(seed).normal() + 0.8 * run.normal() + 0.6 * run.at(setting).normal();
      return 0.8 + (variant == 1 ? gains.at(setting) : 0) + kNoise.at(setting) * noise;
    }));
  }
  if (!one_metric) {
    settings[1].metric = "loss";
    settings[1].higher_is_better = false;
  }
  return study_across(std::move(settings));
}

bool claims_settings_differ(const Comparison& comparison) {
  return std::ranges::any_of(comparison.variants, [](const Difference& row) {
    return row.between_settings && row.between_settings->significant.value_or(false);
  });
}

bool average_interval_misses_zero(const Comparison& comparison) {
  const Interval ci = comparison.variants[1].test.ci.value();
  return ci.low > 0 || ci.high < 0;
}

TEST(FalseVerdicts, AcrossSettingsWithSharedSeedsAndUnequalNoise) {
  for (const bool one_metric : {true, false}) {
    const std::vector<double> shares =
        shares_claiming([&](const Random& random) { return across_three_settings(random, {}, one_metric); },
                        {claims_any_difference, claims_settings_differ, average_interval_misses_zero});
    EXPECT_THAT(shares, testing::Each(testing::Le(most_false_share())));
    EXPECT_GT(shares[2], 0.1 - most_false_share());
  }
}

TEST(FalseVerdicts, AnEffectIsFoundAndOnlyAnUnequalOneDiffersBetweenSettings) {
  const auto shares_with = [](const std::array<double, 3>& gains) {
    return shares_claiming([&](const Random& random) { return across_three_settings(random, gains, true); },
                           {claims_any_difference, claims_settings_differ}, kFewStudies);
  };
  EXPECT_THAT(shares_with({0.1, 0.1, 0.1}),
              testing::ElementsAre(testing::Gt(0.9), testing::Le(most_false_share(kFewStudies))));
  EXPECT_GT(shares_with({0, 0.3, 0})[1], 0.9);
}

TEST(FalseVerdicts, WithPairsAndALadder) {
  const auto draw = [](const Random& random) {
    StudyOutcome study = simulated_study({"baseline", "a", "b", "c"}, 3, [&](size_t variant, int64_t seed) {
      return random.at("seed").at(seed).normal() +
             static_cast<double>(1 + variant) * random.at(variant).at(seed).normal();
    });
    study.design.pairs = {{"a", "baseline", true}, {"b", "a", true}, {"c", "b", true}, {"c", "a"}};
    return study;
  };
  EXPECT_LE(shares_claiming(draw, {claims_any_difference})[0], most_false_share());
}

TEST(FalseVerdicts, AmongAGridsEffectsAndTrends) {
  const std::vector<Factor> grid = {{"norm", {"layer", "rms"}}, {"layers", {"1", "2", "4"}}};
  const auto draw = [&](const Random& random) {
    StudyOutcome study = simulated_study({"a", "b", "c", "d", "e", "f"}, 3, [&](size_t cell, int64_t seed) {
      return 3 * random.at("seed").at(seed).normal() + (cell == 5 ? 8.0 : 1.0) * random.at(cell).at(seed).normal();
    });
    study.design.grid = grid;
    for (size_t cell = 0; cell < 6; ++cell)
      study.variants[cell].levels = {grid[0].levels[cell / 3], grid[1].levels[cell % 3]};
    return study;
  };
  const auto claims_effect = [](const Comparison& comparison) {
    const auto is_significant = [](const Variation& each) { return each.significant.value(); };
    return is_significant(comparison.trends.at(0)) || std::ranges::any_of(comparison.effects, is_significant);
  };
  EXPECT_THAT(shares_claiming(draw, {claims_effect})[0],
              testing::AllOf(testing::Gt(0), testing::Le(most_false_share())));
}

// Each variant tells two classes by the sign of a feature of its own, and learns which sign. They are equally good.
StudyOutcome cross_validated(const Random& random, int64_t folds_declared) {
  constexpr int64_t kFolds = 5;
  constexpr int64_t kRows = 40;
  std::vector<std::array<double, 3>> rows(kRows);
  for (int64_t row = 0; row < kRows; ++row) {
    for (size_t i = 0; i < 3; ++i) rows[row].at(i) = random.at(row).at(i).normal();
    rows[row][2] += 0.2 * (rows[row][0] + rows[row][1]);
  }
  StudyOutcome study = simulated_study({"baseline", "other"}, kFolds, [&](size_t feature, int64_t fold) {
    double direction = 0;
    for (int64_t row = 0; row < kRows; ++row)
      direction += row % kFolds == fold ? 0 : rows[row].at(feature) * rows[row][2];
    double correct = 0;
    for (int64_t row = fold; row < kRows; row += kFolds)
      correct += direction * rows[row].at(feature) * rows[row][2] > 0 ? 1 : 0;
    return correct * kFolds / kRows;
  });
  study.design.folds = folds_declared;
  return study;
}

TEST(FalseVerdicts, WithFoldsWhoseTrainingRowsOverlap) {
  const auto share_with = [](int64_t folds) {
    return shares_claiming([&](const Random& random) { return cross_validated(random, folds); },
                           {claims_any_difference})[0];
  };
  EXPECT_LE(share_with(5), most_false_share());
  EXPECT_GT(share_with(0), most_false_share());
}

// The variants are equally good on the whole, but each is better on some examples, whatever the seed.
StudyOutcome scored_by_example(const Random& random, double seed_noise, bool over_examples) {
  constexpr int64_t kExamples = 25;
  StudyOutcome study = simulated_study({"baseline", "other"}, 3, [](size_t, int64_t) { return 0; });
  study.design.over_examples = over_examples;
  for (VariantOutcome& variant : study.variants) {
    const Random own = random.at(variant.name);
    for (RunOutcome& run : variant.runs) {
      const Random luck = own.at("seed").at(run.seed);
      std::vector<double> scores(kExamples, seed_noise * luck.normal());
      for (int64_t i = 0; i < kExamples; ++i) scores[i] += own.at(i).normal() + 0.5 * luck.at(i).normal();
      run.value = summarize(scores).mean;
      run.jackknife[study.metric] = jackknife(kExamples, false, [&](std::span<const int64_t> kept) {
        double sum = 0;
        for (const int64_t i : kept) sum += scores[i];
        return sum / static_cast<double>(kept.size());
      });
    }
  }
  return study;
}

TEST(FalseVerdicts, OverExamplesAsWellAsSeeds) {
  constexpr int kStudies = 2000;
  const auto share_with = [&](double seed_noise, bool over_examples) {
    return shares_claiming([&](const Random& random) { return scored_by_example(random, seed_noise, over_examples); },
                           {average_interval_misses_zero}, kStudies)[0];
  };
  for (const double seed_noise : {0.0, 0.5})
    EXPECT_THAT(share_with(seed_noise, true),
                testing::AllOf(testing::Gt(0.005), testing::Le(most_false_share(kStudies))));
  EXPECT_GT(share_with(0, false), 0.2);
}

}  // namespace
}  // namespace ablate
