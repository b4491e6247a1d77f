#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ablate/stats/compare.h"

// Tests for what is not one series of independent, paired differences.
namespace ablate {

// Of the sum of the means of independent series, with Welch and Satterthwaite's degrees of freedom. For two samples,
// negate one. `pairs` is the length of the shortest.
PairedTest welch_test(std::span<const PairedMoments> series, double alpha);

// Nadeau and Bengio's correction, for a paired test with one difference for each of the folds.
PairedTest allow_for_folds(PairedTest test, int64_t folds, double alpha);
// By which it multiplies the variance of the mean of `count` differences.
double overlap_factor(int64_t count, int64_t folds);

// Widens a paired test for the choice of test examples. `deviations` has, for each seed, the difference's jackknife
// deviations: see jackknife.h.
PairedTest allow_for_examples(PairedTest test, const std::vector<std::vector<double>>& deviations, double alpha);

// The repeated-measures F test of the interaction of all the factors, or of a single one. Each row is one seed's value
// in each cell, with the last factor varying fastest. `inflation` multiplies the error's variance. Nothing when there
// are fewer than two rows, or nothing measures the noise.
std::optional<FTest> repeated_measures(std::vector<std::vector<double>> rows, std::span<const size_t> levels,
                                       double inflation = 1);

}  // namespace ablate
