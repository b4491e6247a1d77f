#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>

#include "ablate/base/random.h"
#include "ablate/report/comparison.h"

// Studies with known effects, for counting how often the real comparison errs.
namespace ablate {

inline constexpr int kSimulatedStudies = 10'000;

// The most that a test at the 5% level shows in so many studies, but for one time in a thousand.
inline double most_false_share(int studies = kSimulatedStudies) {
  return 0.05 + 3.1 * std::sqrt(0.05 * 0.95 / studies);
}

// `value` is given the variant's index and the seed.
inline StudyOutcome simulated_study(const std::vector<std::string>& names, int64_t seeds,
                                    const std::function<double(size_t, int64_t)>& value) {
  StudyOutcome study = {.metric = "accuracy"};
  for (size_t i = 0; i < names.size(); ++i) {
    VariantOutcome& variant = study.variants.emplace_back(VariantOutcome{.name = names[i]});
    for (int64_t seed = 0; seed < seeds; ++seed) variant.runs.push_back({seed, RunState::kFinished, value(i, seed)});
  }
  return study;
}

inline StudyOutcome study_across(std::vector<StudyOutcome> settings) {
  StudyOutcome whole = settings.front();
  for (VariantOutcome& variant : whole.variants) variant.runs.clear();
  for (size_t i = 0; i < settings.size(); ++i) settings[i].setting = std::string(1, static_cast<char>('A' + i));
  whole.settings = std::move(settings);
  return whole;
}

inline bool claims_difference(const Difference& row) {
  return row.verdict == Verdict::kBetter || row.verdict == Verdict::kWorse;
}

// In any variant, pair or setting, or on average.
inline bool claims_any_difference(const Comparison& comparison) {
  return std::ranges::any_of(comparison.variants, claims_difference) ||
         std::ranges::any_of(comparison.pairs, claims_difference) ||
         std::ranges::any_of(comparison.settings, claims_any_difference);
}

// The share of the studies for which each claim holds. It is printed too, for docs/statistics.md.
inline std::vector<double> shares_claiming(const std::function<StudyOutcome(const Random&)>& draw,
                                           const std::vector<std::function<bool(const Comparison&)>>& claims,
                                           int studies = kSimulatedStudies) {
  std::vector<double> shares(claims.size());
  for (int study = 0; study < studies; ++study) {
    const Comparison comparison = compare_variants(draw(Random(study)), SeedAdvice::kSkipped);
    for (size_t i = 0; i < claims.size(); ++i) shares[i] += claims[i](comparison) ? 1.0 / studies : 0;
  }
  for (const double share : shares) std::cout << 100 * share << "% of " << studies << " studies\n";
  return shares;
}

}  // namespace ablate
