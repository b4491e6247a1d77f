#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ablate {

// Ridge regression on standardized features, with an intercept, in memory that does not grow with the rows.
class Ridge {
 public:
  Ridge(int64_t features, int64_t outputs);

  // Any number of rows, one after another: [rows, features] and [rows, outputs].
  void add(std::span<const float> rows, std::span<const float> targets);
  // Once, after the last row. Minimizes the sum of squared errors plus `penalty` times that of the squared weights.
  void fit(double penalty);
  std::vector<double> predict(std::span<const float> row) const;

 private:
  int64_t features_;
  int64_t outputs_;
  double rows_ = 0;
  std::vector<double> origin_;  // the first row: sums about it lose less to rounding
  std::vector<double> sums_;
  std::vector<double> products_;         // [features, features], one triangle
  std::vector<double> target_sums_;      // after fit, the intercepts
  std::vector<double> target_products_;  // [outputs, features]; after fit, the weights
};

}  // namespace ablate
