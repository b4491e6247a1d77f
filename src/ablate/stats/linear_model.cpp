#include "ablate/stats/linear_model.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>

namespace ablate {
namespace {

// Gives the value, and sets the gradient.
using Objective = std::function<double(const Eigen::VectorXd& at, Eigen::VectorXd& gradient)>;

struct Curvature {
  Eigen::VectorXd step;
  Eigen::VectorXd change;  // of the gradient
  double product;
};

// L-BFGS's two loops.
Eigen::VectorXd descent(const std::deque<Curvature>& history, const Eigen::VectorXd& gradient) {
  Eigen::VectorXd direction = -gradient;
  if (history.empty()) return direction.normalized();
  std::vector<double> shares(history.size());
  for (size_t i = history.size(); i-- > 0;) {
    shares[i] = history[i].step.dot(direction) / history[i].product;
    direction -= shares[i] * history[i].change;
  }
  direction *= history.back().product / history.back().change.squaredNorm();
  for (size_t i = 0; i < history.size(); ++i)
    direction += (shares[i] - history[i].change.dot(direction) / history[i].product) * history[i].step;
  return direction;
}

Eigen::VectorXd minimize(Eigen::VectorXd at, const Objective& objective) {
  constexpr int kMostSteps = 300;
  constexpr size_t kRemembered = 8;
  Eigen::VectorXd gradient(at.size());
  Eigen::VectorXd next_gradient(at.size());
  double value = objective(at, gradient);
  std::deque<Curvature> history;
  for (int count = 0; count < kMostSteps; ++count) {
    Eigen::VectorXd step = descent(history, gradient);
    double next = objective(at + step, next_gradient);
    for (int halved = 0; !(next < value + 1e-4 * gradient.dot(step)); ++halved) {
      if (halved == 40) return at;
      step /= 2;
      next = objective(at + step, next_gradient);
    }
    at += step;
    if (value - next < 1e-8 * value) break;
    if (const double product = step.dot(next_gradient - gradient); product > 0)
      history.emplace_back(std::move(step), next_gradient - gradient, product);
    if (history.size() > kRemembered) history.pop_front();
    gradient.swap(next_gradient);
    value = next;
  }
  return at;
}

Eigen::VectorXd logits_of_row(const SparseRows& rows, int64_t row, const Eigen::Ref<const Eigen::VectorXd>& weights,
                              int64_t outputs) {
  Eigen::VectorXd logits = weights.tail(outputs);
  for (int32_t i = rows.offsets[row]; i < rows.offsets[row + 1]; ++i)
    logits += rows.values[i] * weights.segment(rows.columns[i] * outputs, outputs);
  return logits;
}

}  // namespace

double LinearTargets::loss_and_gradient(int64_t row, std::span<double> logits) const {
  double total = 0;
  if (loss == LinearLoss::kSoftmax) {
    const double top = std::ranges::max(logits);
    const double right = logits[classes[row]];
    for (double& logit : logits) total += logit = std::exp(logit - top);
    for (double& logit : logits) logit /= total;
    logits[classes[row]] -= 1;
    return top + std::log(total) - right;
  }
  for (int64_t i = 0; i < outputs; ++i) {
    const double x = logits[i];
    const double target = values[row * outputs + i];
    const bool is_square = loss == LinearLoss::kSquares;
    total += is_square ? (x - target) * (x - target) / 2
                       : std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))) - target * x;
    logits[i] = (is_square ? x : 1 / (1 + std::exp(-x))) - target;
  }
  return total;
}

void LinearModel::fit(const SparseRows& rows, const LinearTargets& targets, double c) {
  Eigen::Map<Eigen::VectorXd> weights(weights_.data(), std::ssize(weights_));
  const int64_t penalized = weights.size() - outputs_;
  weights = minimize(weights, [&](const Eigen::VectorXd& at, Eigen::VectorXd& gradient) {
    gradient = at / c;
    gradient.tail(outputs_).setZero();
    double total = at.head(penalized).squaredNorm() / (2 * c);
    for (int64_t row = 0; row < rows.size(); ++row) {
      Eigen::VectorXd slope = logits_of_row(rows, row, at, outputs_);
      total += targets.loss_and_gradient(row, {slope.data(), static_cast<size_t>(outputs_)});
      gradient.tail(outputs_) += slope;
      for (int32_t i = rows.offsets[row]; i < rows.offsets[row + 1]; ++i)
        gradient.segment(rows.columns[i] * outputs_, outputs_) += rows.values[i] * slope;
    }
    return total;
  });
}

std::vector<double> LinearModel::logits(const SparseRows& rows) const {
  const Eigen::Map<const Eigen::VectorXd> weights(weights_.data(), std::ssize(weights_));
  std::vector<double> all;
  for (int64_t row = 0; row < rows.size(); ++row) {
    const Eigen::VectorXd own = logits_of_row(rows, row, weights, outputs_);
    all.insert(all.end(), own.data(), own.data() + outputs_);
  }
  return all;
}

}  // namespace ablate
