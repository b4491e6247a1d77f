#pragma once

#include <functional>
#include <map>

#include "ablate/report/comparison.h"
#include "ablate/stats/scaling_law.h"

// What the fits against compute and those against size share.
namespace ablate {

using Settings = std::vector<const Comparison*>;

// A variant's runs in one setting.
struct ScalingCell {
  ScalingCell(const Comparison& in, size_t variant);

  ScalingPoint point() const;

  std::string setting;
  double flops = 0;
  double parameters = 0;
  std::map<int64_t, double> by_seed;
  std::string flaw;  // why no fit may use it, or empty
};

using ScalingCells = std::vector<ScalingCell>;

// The first cell's that has one, or empty.
std::string flaw_of(const ScalingCells& cells);
// Leaves only the seeds that all have, if those are all of some cell's. Otherwise the runs are not paired.
void keep_shared_seeds(ScalingCells& cells);
std::vector<double> means_of(const ScalingCells& cells);
// Of a cell's mean against the others', pooled over them; 0 with one seed.
double noise_of_means(const ScalingCells& cells);

// From the cells' means to the logarithms of what is to be estimated.
using LogEstimator = std::function<std::vector<double>(const std::vector<double>& means)>;
// The intervals are the jackknife's, which leaves a seed out of all the cells with the same seeds at once, and so keeps
// the pairing. Cells with other seeds add their variance, as in Welch's test.
std::vector<ScalingEstimate> estimate_over_seeds(const ScalingCells& cells, const LogEstimator& estimator,
                                                 double alpha);

// Between the logarithms `from` and `to`. It is extrapolated outside `first` and `last`.
std::vector<FittedPoint> sample_curve(const std::function<double(double)>& curve, double from, double to, double first,
                                      double last);

// Each of `budgets` is one setting, or several sizes of which the best counts.
ScalingFit fit_against_compute(const std::vector<Settings>& budgets, double alpha);
IsoFlopCurve fit_against_size(const Settings& sizes, size_t variant, double alpha);

}  // namespace ablate
