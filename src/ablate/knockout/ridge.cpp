#include "ablate/knockout/ridge.h"

#include <cmath>
#include <numeric>

namespace ablate {
namespace {

// Replaces the lower triangle of a positive definite matrix by its Cholesky factor.
void factor(std::vector<double>& matrix, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    double* row = &matrix[i * size];
    for (int64_t j = 0; j <= i; ++j) {
      const double* above = &matrix[j * size];
      const double rest = row[j] - std::transform_reduce(row, row + j, above, 0.0);
      row[j] = j == i ? std::sqrt(rest) : rest / above[j];
    }
  }
}

void solve(const std::vector<double>& lower, std::span<double> x) {
  const int64_t size = std::ssize(x);
  for (int64_t i = 0; i < size; ++i) {
    const double* row = &lower[i * size];
    x[i] = (x[i] - std::transform_reduce(row, row + i, x.data(), 0.0)) / row[i];
  }
  for (int64_t i = size - 1; i >= 0; --i) {
    x[i] /= lower[i * size + i];
    for (int64_t j = 0; j < i; ++j) x[j] -= lower[i * size + j] * x[i];
  }
}

}  // namespace

Ridge::Ridge(int64_t features, int64_t outputs)
    : features_(features),
      outputs_(outputs),
      sums_(features),
      products_(features * features),
      target_sums_(outputs),
      target_products_(outputs * features) {}

void Ridge::add(std::span<const float> row, std::span<const float> targets) {
  if (origin_.empty()) origin_.assign(row.begin(), row.end());
  std::vector<double> x(features_);
  for (int64_t i = 0; i < features_; ++i) sums_[i] += x[i] = row[i] - origin_[i];
  const auto add_scaled = [&](double* to, int64_t count, double scale) {
    for (int64_t j = 0; j < count; ++j) to[j] += scale * x[j];
  };
  for (int64_t i = 0; i < features_; ++i) add_scaled(&products_[i * features_], i + 1, x[i]);
  for (int64_t k = 0; k < outputs_; ++k) {
    target_sums_[k] += targets[k];
    add_scaled(&target_products_[k * features_], features_, targets[k]);
  }
  rows_ += 1;
}

void Ridge::fit(double penalty) {
  for (int64_t i = 0; i < features_; ++i) {
    for (int64_t j = 0; j <= i; ++j) products_[i * features_ + j] -= sums_[i] * sums_[j] / rows_;
    // Standardizing a feature is the same as scaling its penalty by its variance. One that varies only by rounding is
    // left as it is.
    double& squares = products_[i * features_ + i];
    const double variance = squares / rows_;
    squares += penalty * (variance > 1e-12 * origin_[i] * origin_[i] && variance > 0 ? variance : 1);
  }
  factor(products_, features_);
  for (int64_t k = 0; k < outputs_; ++k) {
    const std::span weights = std::span(target_products_).subspan(k * features_, features_);
    for (int64_t i = 0; i < features_; ++i) weights[i] -= sums_[i] * target_sums_[k] / rows_;
    solve(products_, weights);
    target_sums_[k] =
        (target_sums_[k] - std::inner_product(weights.begin(), weights.end(), sums_.begin(), 0.0)) / rows_;
  }
  products_ = std::vector<double>();
}

std::vector<double> Ridge::predict(std::span<const float> row) const {
  std::vector<double> outputs = target_sums_;
  for (int64_t k = 0; k < outputs_; ++k) {
    for (int64_t i = 0; i < features_; ++i) outputs[k] += target_products_[k * features_ + i] * (row[i] - origin_[i]);
  }
  return outputs;
}

}  // namespace ablate
