#pragma once

#include <span>

// Least-squares curves of a result against the logarithm of compute or of size, which should be centred on 0.
namespace ablate {

struct CurvePoint {
  double x = 0;
  double y = 0;
};

// E + A C^-exponent, in a form that stays well conditioned as it nears a straight line in log C.
struct ScalingLaw {
  double operator()(double x) const;

  double level = 0;  // at 0
  double slope = 0;  // there
  double exponent = 0;
};

// A variant that reaches at x what the baseline does at x + shift + drift * x. So it has a power law of its own, with
// the baseline's limit E.
struct ShiftedLaw {
  double log_multiplier(double x) const { return shift + drift * x; }
  double variant(double x) const { return baseline(x + log_multiplier(x)); }

  ScalingLaw baseline;
  double shift = 0;
  double drift = 0;
};

struct Parabola {
  double operator()(double x) const { return level + (slope + curvature * x) * x; }
  double vertex() const { return -slope / (2 * curvature); }

  double level = 0;
  double slope = 0;
  double curvature = 0;
};

// Each needs three points in each list.
ScalingLaw fit_scaling_law(std::span<const CurvePoint> points);
ShiftedLaw fit_shifted_law(std::span<const CurvePoint> baseline, std::span<const CurvePoint> variant);
Parabola fit_parabola(std::span<const CurvePoint> points);

}  // namespace ablate
