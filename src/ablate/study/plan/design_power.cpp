#include "ablate/study/plan/design_power.h"

#include <algorithm>
#include <cmath>

#include "ablate/base/text.h"
#include "ablate/report/comparison.h"
#include "ablate/stats/power.h"
#include "ablate/stats/sequential.h"
#include "ablate/study/design/settings.h"

namespace ablate {
namespace {

// An effect of more SDs than this is plain without any test.
constexpr double kWeakestUseful = 3;
constexpr double kUsualEffect = 2;

double detectable_effect(int64_t pairs, double alpha) {
  double low = 1e-2;
  double high = 1e5;
  while (high > 1.001 * low) {
    const double middle = std::sqrt(low * high);
    (chance_of_verdict({.delta = middle, .alpha = alpha}, pairs) < kSettlingChance ? low : high) = middle;
  }
  return high;
}

}  // namespace

DesignPower power_of_design(const Comparison& planned) {
  if (planned.declared == 0) return {};
  const Design& design = planned.study.design;
  const int64_t seeds =
      design.folds > 0 ? design.folds : std::ssize(settings_or_whole(planned.study).front()->variants.front().runs);
  if (seeds < 2)
    return {.too_weak = true, .advice = "One seed gives no interval, so this design can settle nothing; set `seeds`."};
  const double alpha = planned.study.alpha / static_cast<double>(planned.declared);
  const std::string comparisons = count_of(planned.declared, "comparison");
  if (design.min_seeds > 0) {
    const double detectable = detectable_effect(seeds, SequentialTest{design.min_seeds, seeds}.nominal_level(alpha));
    return {
        detectable, detectable > kWeakestUseful,
        strf("Each variant gets {} seeds, and up to {} while its result is open, so the counts above are the most "
             "that may be needed. With {}, a difference of {:.2g} SDs of the seeds' differences has at least an 80% "
             "chance of a verdict.",
             design.min_seeds, seeds, comparisons, detectable)};
  }
  // Nadeau and Bengio's variance, over that of independent results.
  const double overlap = design.folds > 0 ? 1 + static_cast<double>(seeds) / static_cast<double>(seeds - 1) : 1;
  const double detectable = detectable_effect(seeds, alpha) * std::sqrt(overlap);
  const char* unit = design.folds > 0 ? "folds" : "seeds";
  DesignPower power = {detectable, detectable > kWeakestUseful,
                       strf("With {} {} and {}, a difference must be {:.1f} SDs of the {}' differences to have an 80% "
                            "chance of a verdict.",
                            seeds, unit, comparisons, detectable, unit)};
  if (!power.too_weak) return power;
  power.advice += " This design is too weak to settle any but a very large effect";
  const auto enough =
      pairs_needed({.delta = kUsualEffect, .alpha = alpha}, kSettlingChance, seeds + 1, kMostSettlingSeeds);
  power.advice +=
      design.folds > 0 || !enough
          ? strf("; use more {}.", unit)
          : strf(
                ". {} seeds would settle {} SDs; or set `seeds: {{min: 3, max: {}}}`, which adds seeds only "
                "where they are needed.",
                *enough, kUsualEffect, std::max<int64_t>(12, *enough + 3));
  return power;
}

}  // namespace ablate
