#include "ablate/stats/scaling_law.h"

#include <Eigen/Cholesky>
#include <cmath>
#include <functional>

namespace ablate {
namespace {

using Residuals = std::function<Eigen::VectorXd(const Eigen::VectorXd&)>;

// Levenberg and Marquardt's method.
Eigen::VectorXd least_squares(Eigen::VectorXd at, const Residuals& residuals) {
  constexpr double kNudge = 1e-6;
  Eigen::VectorXd misses = residuals(at);
  double damping = 1e-6;
  for (int step = 0; step < 300 && damping < 1e9; ++step) {
    Eigen::MatrixXd jacobian(misses.size(), at.size());
    for (Eigen::Index i = 0; i < at.size(); ++i) {
      const Eigen::VectorXd nudge = kNudge * Eigen::VectorXd::Unit(at.size(), i);
      jacobian.col(i) = (residuals(at + nudge) - residuals(at - nudge)) / (2 * kNudge);
    }
    Eigen::MatrixXd normal = jacobian.transpose().lazyProduct(jacobian);
    normal.diagonal() *= 1 + damping;
    const Eigen::VectorXd move = normal.ldlt().solve(jacobian.transpose().lazyProduct(misses));
    const Eigen::VectorXd next = residuals(at - move);
    const bool is_better = next.squaredNorm() < misses.squaredNorm();
    damping *= is_better ? 0.1 : 10;
    if (is_better) {
      at -= move;
      misses = next;
    }
    if (move.norm() < 1e-10 * (1 + at.norm())) break;
  }
  return at;
}

template <class Curve>
Eigen::VectorXd misses_of(const Curve& curve, std::span<const CurvePoint> points) {
  Eigen::VectorXd misses(points.size());
  for (Eigen::Index i = 0; i < misses.size(); ++i) misses[i] = curve(points[i].x) - points[i].y;
  return misses;
}

template <class Curve>
Curve fit_three_numbers(std::span<const CurvePoint> points) {
  const double slope = (points.back().y - points.front().y) / (points.back().x - points.front().x);
  const Eigen::VectorXd best =
      least_squares(Eigen::Vector3d(points.front().y - slope * points.front().x, slope, 0),
                    [&](const Eigen::VectorXd& at) { return misses_of(Curve{at[0], at[1], at[2]}, points); });
  return {best[0], best[1], best[2]};
}

}  // namespace

double ScalingLaw::operator()(double x) const {
  return level + slope * (exponent == 0 ? x : -std::expm1(-exponent * x) / exponent);
}

ScalingLaw fit_scaling_law(std::span<const CurvePoint> points) { return fit_three_numbers<ScalingLaw>(points); }

Parabola fit_parabola(std::span<const CurvePoint> points) { return fit_three_numbers<Parabola>(points); }

ShiftedLaw fit_shifted_law(std::span<const CurvePoint> baseline, std::span<const CurvePoint> variant) {
  const auto law_at = [](const Eigen::VectorXd& at) { return ShiftedLaw{{at[0], at[1], at[2]}, at[3], at[4]}; };
  const ScalingLaw alone = fit_scaling_law(baseline);
  Eigen::VectorXd start(5);
  start << alone.level, alone.slope, alone.exponent, 0, 0;
  return law_at(least_squares(start, [&](const Eigen::VectorXd& at) {
    const ShiftedLaw law = law_at(at);
    Eigen::VectorXd misses(baseline.size() + variant.size());
    misses << misses_of(law.baseline, baseline), misses_of([&](double x) { return law.variant(x); }, variant);
    return misses;
  }));
}

}  // namespace ablate
