#include "ablate/report/comparison/stopping.h"

#include <gmock/gmock.h>

#include "report/simulated_studies.h"

namespace ablate {
namespace {

using testing::ElementsAre;

// Every seed up to the most has been run. `gains` are in SDs of a difference.
StudyOutcome adaptive_study(const Random& random, const std::vector<double>& gains, int64_t most = 12) {
  std::vector<std::string> names = {"baseline"};
  for (size_t i = 0; i < gains.size(); ++i) names.emplace_back(1, static_cast<char>('a' + i));
  StudyOutcome study = simulated_study(names, most, [&](size_t variant, int64_t seed) {
    return 5 * random.at("seed").at(seed).normal() + std::sqrt(0.5) * random.at(variant).at(seed).normal() +
           (variant > 0 ? gains[variant - 1] : 0);
  });
  study.design.min_seeds = 3;
  study.design.max_seeds = most;
  return study;
}

StudyOutcome stopped(StudyOutcome study) {
  drop_unneeded_runs(study);
  return study;
}

std::vector<int64_t> run_counts(const StudyOutcome& study) {
  std::vector<int64_t> counts;
  counts.reserve(study.variants.size());
  for (const VariantOutcome& variant : study.variants) counts.push_back(std::ssize(variant.runs));
  return counts;
}

TEST(FalseVerdicts, WithAdaptiveSeeds) {
  const auto misses_zero = [](const Comparison& comparison) {
    const Interval ci = comparison.variants[1].test.ci.value();
    return ci.low > 0 || ci.high < 0;
  };
  const auto alone = shares_claiming([](const Random& random) { return adaptive_study(random, {0}); },
                                     {claims_any_difference, misses_zero});
  EXPECT_THAT(alone,
              testing::Each(testing::AllOf(testing::Le(most_false_share()), testing::Gt(0.1 - most_false_share()))));
  EXPECT_LE(shares_claiming([](const Random& random) { return adaptive_study(random, {0, 0, 0}); },
                            {claims_any_difference})[0],
            most_false_share());
}

TEST(FalseVerdicts, WithAdaptiveSeedsAcrossSettings) {
  const auto draw = [](const Random& random) {
    return study_across({adaptive_study(random.at("A"), {0}, 8), adaptive_study(random.at("B"), {0}, 8)});
  };
  EXPECT_THAT(shares_claiming(draw, {claims_any_difference})[0],
              testing::AllOf(testing::Gt(0.02), testing::Le(most_false_share())));
}

TEST(FalseVerdicts, OfEquivalenceWithAdaptiveSeeds) {
  const auto at_the_margin = [](const Random& random) {
    StudyOutcome study = adaptive_study(random, {1});
    study.equivalent_within = 1;
    return study;
  };
  const auto claims_equivalence = [](const Comparison& comparison) {
    return comparison.variants[1].verdict == Verdict::kEquivalent;
  };
  EXPECT_THAT(shares_claiming(at_the_margin, {claims_equivalence})[0],
              testing::AllOf(testing::Gt(0.01), testing::Le(most_false_share())));
}

TEST(Stopping, OnlyAnOpenResultGetsMoreSeeds) {
  const StudyOutcome study = stopped(adaptive_study(Random(1), {100, 0, -100}));
  EXPECT_THAT(run_counts(study), ElementsAre(12, 3, 12, 3));
  const Comparison comparison = compare_variants(study);
  EXPECT_EQ(comparison.variants[1].verdict, Verdict::kBetter);
  EXPECT_EQ(comparison.variants[2].verdict, Verdict::kInconclusive);
  EXPECT_EQ(comparison.variants[3].verdict, Verdict::kWorse);
  EXPECT_THAT(run_counts(stopped(adaptive_study(Random(1), {100}))), ElementsAre(3, 3));
}

TEST(Stopping, ARunThatFailedEndsItsComparisonWithNoVerdict) {
  StudyOutcome study = adaptive_study(Random(1), {0});
  study.variants[1].runs[4] = {4, RunState::kDiverged};
  EXPECT_THAT(run_counts(stopped(study)), ElementsAre(5, 5));
  EXPECT_THAT(compare_variants(stopped(study)).variants[1].reason, testing::HasSubstr("diverged"));
}

TEST(Stopping, TheOrderOfTheRunsChangesNothing) {
  for (int trial = 0; trial < 20; ++trial) {
    const Random random(trial);
    StudyOutcome whole = adaptive_study(random, {0.5, 2, 4});
    whole.design.pairs = {{"c", "b"}};
    whole.equivalent_within = 1;
    // Some runs are there from the start, needed or not. Then one of those that are wanted is done at a time.
    StudyOutcome known = whole;
    for (size_t variant = 0; variant < known.variants.size(); ++variant) {
      for (RunOutcome& run : known.variants[variant].runs) {
        if (random.at("there").at(variant).at(run.seed).uniform() < 0.7) run = {run.seed};
      }
    }
    for (int step = 0;; ++step) {
      const StudyOutcome listed = stopped(known);
      std::vector<std::pair<size_t, int64_t>> wanted;
      for (size_t variant = 0; variant < listed.variants.size(); ++variant) {
        for (const RunOutcome& run : listed.variants[variant].runs) {
          if (run.unfinished()) wanted.emplace_back(variant, run.seed);
        }
      }
      if (wanted.empty()) break;
      const auto [variant, seed] = wanted[random.at("next").at(step).below(std::ssize(wanted))];
      EXPECT_LT(seed, run_counts(stopped(whole))[variant]) << "a run was wanted in vain";
      known.variants[variant].runs[seed] = whole.variants[variant].runs[seed];
    }
    EXPECT_EQ(run_counts(stopped(known)), run_counts(stopped(whole)));
    const Comparison ours = compare_variants(stopped(known));
    const Comparison all = compare_variants(whole);
    for (size_t i = 1; i < all.variants.size(); ++i) EXPECT_EQ(ours.variants[i].p_holm, all.variants[i].p_holm);
    EXPECT_EQ(ours.pairs[0].p_holm, all.pairs[0].p_holm);
  }
}

}  // namespace
}  // namespace ablate
