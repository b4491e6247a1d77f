#include <gmock/gmock.h>

#include "report/simulated_studies.h"

namespace ablate {
namespace {

using testing::HasSubstr;

double power_law(double flops) { return 1.5 + 2 * std::pow(flops / 1e15, -0.15); }

// `loss` is given the FLOPs and the variant's index.
StudyOutcome sized_study(const Random& random, double noise, const std::function<double(double, size_t)>& loss,
                         const std::vector<double>& budgets = {1e15, 4e15, 16e15, 64e15}, int64_t seeds = 3) {
  std::vector<StudyOutcome> settings;
  for (const double flops : budgets) {
    const Random size = random.at(settings.size());
    StudyOutcome& setting =
        settings.emplace_back(simulated_study({"baseline", "mine"}, seeds, [&](size_t variant, int64_t seed) {
          const double luck =
              random.at("seed").at(seed).normal() + size.at(seed).normal() + size.at(seed).at(variant).normal();
          return loss(flops, variant) + noise * luck;
        }));
    setting.metric = "loss";
    setting.higher_is_better = false;
    for (VariantOutcome& variant : setting.variants) variant.training.flops = flops;
  }
  return study_across(std::move(settings));
}

double half_again(double flops, size_t variant) { return power_law(variant == 0 ? flops : 1.5 * flops); }

const VariantScaling& mine_in(const Comparison& comparison) {
  return comparison.scaling.value().fits.at(0).variants.at(1);
}
VariantScaling fitted(const StudyOutcome& study) { return mine_in(compare_variants(study)); }

TEST(Scaling, ExactPointsGiveTheExactMultiplier) {
  const VariantScaling mine = fitted(sized_study(Random(0), 0, half_again));
  EXPECT_NEAR(mine.multiplier.value().value, 1.5, 1e-6);
  EXPECT_FALSE(mine.multiplier->extrapolated);
  EXPECT_EQ(mine.trend, ScalingTrend::kUnsettled);
  EXPECT_FALSE(mine.points.front().multiplier.value().extrapolated);
  EXPECT_TRUE(mine.points.back().multiplier.value().extrapolated);
}

TEST(Scaling, AVariantsOwnFlopsCount) {
  StudyOutcome study = sized_study(Random(0), 0, half_again);
  for (StudyOutcome& setting : study.settings) setting.variants[1].training.flops *= 2;
  EXPECT_NEAR(fitted(study).multiplier.value().value, 0.75, 1e-6);
}

TEST(Scaling, APlantedMultiplierIsInsideItsInterval) {
  constexpr int kStudies = 2000;
  const auto misses = [](const Comparison& comparison) {
    const Interval ci = mine_in(comparison).multiplier.value().ci.value();
    return ci.low > 1.5 || ci.high < 1.5;
  };
  const auto claims_trend = [](const Comparison& comparison) {
    return mine_in(comparison).trend != ScalingTrend::kUnsettled;
  };
  const auto draw = [](const Random& random) { return sized_study(random, 0.01, half_again); };
  EXPECT_THAT(shares_claiming(draw, {misses, claims_trend}, kStudies),
              testing::Each(testing::DoubleNear(0.05, most_false_share(kStudies) - 0.05)));
}

TEST(Scaling, UnpairedSeedsGiveAnIntervalThatIsNoWiderThanItMustBe) {
  constexpr int kStudies = 400;
  const auto draw = [](const Random& random) {
    StudyOutcome study = sized_study(random, 0, half_again);
    int64_t seed = 0;
    for (StudyOutcome& setting : study.settings) {
      setting.design.made_elsewhere = true;
      for (VariantOutcome& variant : setting.variants) {
        for (RunOutcome& run : variant.runs) *run.value += 0.01 * random.at("own").at(run.seed = seed++).normal();
      }
    }
    return study;
  };
  const auto misses = [](const Comparison& comparison) {
    const Interval ci = mine_in(comparison).multiplier.value().ci.value();
    return ci.low > 1.5 || ci.high < 1.5;
  };
  EXPECT_NEAR(shares_claiming(draw, {misses}, kStudies).at(0), 0.05, most_false_share(kStudies) - 0.05);
}

TEST(Scaling, NearSizesMaySwapPlacesByChance) {
  const auto swapped = [](double flops, size_t variant) { return half_again(flops == 17e15 ? 15e15 : flops, variant); };
  StudyOutcome study = sized_study(Random(0), 0, swapped, {1e15, 4e15, 16e15, 17e15, 64e15});
  EXPECT_THAT(fitted(study).refusal, HasSubstr("no better in D than in C"));
  for (size_t i = 0; i < study.settings.size(); ++i) {
    for (VariantOutcome& variant : study.settings[i].variants) {
      *variant.runs[i % 3].value += 0.02;
      *variant.runs[(i + 1) % 3].value -= 0.02;
    }
  }
  EXPECT_NEAR(fitted(study).multiplier.value().value, 1.5, 0.02);
}

TEST(Scaling, LuckThatASeedHasAtEverySizeHidesNoGain) {
  StudyOutcome study = sized_study(Random(0), 0, half_again);
  for (StudyOutcome& setting : study.settings) {
    for (VariantOutcome& variant : setting.variants) *variant.runs[0].value += 2;
  }
  EXPECT_NEAR(fitted(study).multiplier.value().value, 1.5, 1e-6);
}

TEST(Scaling, ACurveOfAnotherFormGetsAWiderInterval) {
  const auto logistic = [](double flops, size_t variant) {
    return 1 + 1 / (1 + std::pow((variant == 0 ? flops : 1.5 * flops) / 8e15, 0.8));
  };
  const ScalingEstimate multiplier = fitted(sized_study(Random(0), 1e-4, logistic)).multiplier.value();
  EXPECT_GT(std::abs(multiplier.value - 1.5), 0.01);
  EXPECT_LT(multiplier.ci.value().low, 1.5);
  EXPECT_GT(multiplier.ci->high, 1.5);
}

TEST(Scaling, AGainThatFadesIsSaidToShrink) {
  const auto fading = [](double flops, size_t variant) {
    return power_law(variant == 0 ? flops : 2 * flops * std::pow(0.7, std::log10(flops / 8e15)));
  };
  const VariantScaling mine = fitted(sized_study(Random(0), 0.001, fading));
  EXPECT_NEAR(mine.multiplier.value().value, 2, 0.03);
  EXPECT_NEAR(mine.per_decade.value().value, 0.7, 0.02);
  EXPECT_EQ(mine.trend, ScalingTrend::kShrinks);
}

TEST(Scaling, RefusesWhatThePointsDoNotSupport) {
  const auto refusal = [](const StudyOutcome& study) {
    EXPECT_FALSE(fitted(study).multiplier);
    return fitted(study).refusal;
  };
  const auto overfits = [](double flops, size_t variant) { return flops > 2e16 ? 3.4 : half_again(flops, variant); };
  EXPECT_THAT(refusal(sized_study(Random(0), 0.001, overfits)), HasSubstr("no better in D than in C"));
  const auto steps = [](double flops, size_t) { return (flops > 1e16 ? 2 : 3) - 0.001 * std::log(flops); };
  EXPECT_THAT(refusal(sized_study(Random(0), 0, steps)), HasSubstr("a power law misses"));
  EXPECT_THAT(refusal(sized_study(Random(0), 0, half_again, {1e15, 1.3e15, 2e15})), HasSubstr("under 3 times"));
  EXPECT_THAT(refusal(sized_study(Random(0), 0, half_again, {1e15, 1e15, 4e15, 16e15})),
              HasSubstr("A and B have the same compute"));
  StudyOutcome diverged = sized_study(Random(0), 0.001, half_again);
  diverged.settings[3].variants[1].runs[0] = {0, RunState::kDiverged};
  EXPECT_THAT(refusal(diverged), HasSubstr("in D, mine lacks"));
  int fits_of_noise = 0;
  for (int trial = 0; trial < 200; ++trial)
    fits_of_noise +=
        fitted(sized_study(Random(trial), 1, [](double, size_t) { return 9; }, {1e15, 4e15, 16e15})).multiplier ? 1 : 0;
  EXPECT_LE(fits_of_noise, 10);
}

TEST(Scaling, OtherDataSetsAreNoSizes) {
  StudyOutcome study = sized_study(Random(0), 0, half_again);
  study.settings[0].scored_on = study.settings[1].scored_on = "other";
  EXPECT_FALSE(compare_variants(study).scaling);
}

TEST(Scaling, BudgetsGiveIsoFlopCurvesAndTheBestSizesAMultiplier) {
  std::vector<double> budgets;
  for (const double flops : {1e15, 1e16, 1e17}) budgets.insert(budgets.end(), 3, flops);
  StudyOutcome study = sized_study(Random(0), 1e-4, half_again, budgets);
  for (size_t i = 0; i < budgets.size(); ++i) {
    const double best = std::sqrt(budgets[i] / 120);
    const double size = best * std::pow(3, static_cast<double>(i % 3) - 0.8);
    for (VariantOutcome& variant : study.settings[i].variants) {
      variant.parameters = std::llround(size);
      for (RunOutcome& run : variant.runs) *run.value += 0.05 * std::pow(std::log(size / best), 2);
    }
  }
  const Scaling scaling = compare_variants(study).scaling.value();
  ASSERT_EQ(scaling.iso_flops.size(), 6);
  for (const IsoFlopCurve& curve : scaling.iso_flops) {
    EXPECT_NEAR(curve.best_parameters.value().value / std::sqrt(curve.flops / 120), 1, 0.01);
    EXPECT_FALSE(curve.best_parameters->extrapolated);
  }
  EXPECT_TRUE(scaling.fits.at(0).of_best_sizes);
  EXPECT_NEAR(scaling.fits[0].variants[1].multiplier.value().value, 1.5, 0.01);

  for (RunOutcome& run : study.settings[2].variants[0].runs) *run.value -= 1;
  EXPECT_THAT(compare_variants(study).scaling->iso_flops[0].refusal, HasSubstr("add larger ones"));
}

}  // namespace
}  // namespace ablate
