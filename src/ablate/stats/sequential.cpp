#include "ablate/stats/sequential.h"

#include <algorithm>
#include <array>
#include <boost/math/quadrature/gauss.hpp>
#include <cmath>
#include <map>
#include <mutex>
#include <numbers>
#include <numeric>
#include <vector>

#include "ablate/base/error.h"
#include "ablate/stats/student_t.h"

// With a true mean of 0, the t statistic of n values is a function of w = sum / sqrt(sum of squares), and w is a Markov
// chain: the next value makes it w cos(a) + sin(a), where the angle a is independent of the past, with a density in
// proportion to cos(a)^(n - 1). So the chance of crossing follows by integrating backwards from the last look.
namespace ablate {
namespace {

constexpr double kFarthestW = 7;  // as many standard deviations

// The chance of crossing at a later look, by |w|. After few values only a w just under the bound can cross next, so the
// grid's points crowd there.
struct LaterCrossing {
  static constexpr int kCells = 96;

  double w_at(int cell) const { return bound * std::sin(cell * std::numbers::pi / 2 / kCells); }
  // By the cubic through the four nearest points.
  double operator()(double w) const {
    if (std::abs(w) >= bound) return 1;
    const double place = std::asin(std::abs(w) / bound) / (std::numbers::pi / 2) * kCells;
    const int first = std::min(static_cast<int>(place) - 1, kCells - 3);
    const auto at = [&](int i) { return values[std::abs(first + i)]; };
    const double x = place - first;
    return (at(3) * x * (x - 1) * (x - 2) - at(0) * (x - 1) * (x - 2) * (x - 3)) / 6 +
           (at(1) * (x - 2) - at(2) * (x - 1)) * x * (x - 3) / 2;
  }
  // The angles at which radius * sin(angle + turn) meets a jump or a kink; NaN for one that it cannot reach.
  std::vector<double> breaks(double radius, double turn) const {
    std::vector<double> angles;
    for (const double w : {bound, onset}) {
      const double edge = std::asin(w / radius);
      angles.insert(angles.end(), {edge - turn, std::numbers::pi - edge - turn, -edge - turn});
    }
    return angles;
  }

  double bound = 0;    // beyond which it has crossed
  double onset = NAN;  // below which it cannot cross at the very next look
  std::array<double, kCells + 1> values = {};
};

// Over an angle with a density in proportion to cos^power. `breaks` are where the function is not smooth.
template <class Function>
double mean_over_angle(int64_t power, std::vector<double> breaks, const Function& function) {
  const auto exponent = static_cast<double>(power);
  const double reach = std::min(std::numbers::pi / 2, 8 / std::sqrt(exponent + 1));
  std::erase_if(breaks, [&](double angle) { return !(std::abs(angle) < reach); });
  breaks.insert(breaks.end(), {-reach, 0, reach});
  std::ranges::sort(breaks);
  const auto weighted = [&](double angle) { return std::pow(std::cos(angle), exponent) * function(angle); };
  double total = 0;
  for (size_t i = 1; i < breaks.size(); ++i)
    total += boost::math::quadrature::gauss<double, 20>::integrate(weighted, breaks[i - 1], breaks[i]);
  return total / std::beta(0.5, (exponent + 1) / 2);
}

// From `w` after `count` values, given the chances after one more.
double crossing_from(double w, int64_t count, const LaterCrossing& next) {
  return mean_over_angle(count - 1, next.breaks(std::hypot(w, 1.0), std::atan(w)),
                         [&](double angle) { return next(w * std::cos(angle) + std::sin(angle)); });
}

constexpr double kStepsPerDecade = 8;
// Below this step's level of 1e-7 the integrals lose their digits, and no verdict is at stake.
constexpr int kLastStep = 56;

double level_at_step(int step) { return std::pow(10, -step / kStepsPerDecade); }

// A study asks for many levels, so they are read from a table that is filled as needed.
double log_crossing_at_step(const SequentialTest& test, int step) {
  static std::mutex mutex;
  static std::map<std::array<int64_t, 3>, double> known;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = known.try_emplace({test.least, test.most, step}, 0.0);
  if (is_new && step > 0) {
    std::vector<int64_t> looks(test.most - test.least + 1);
    std::iota(looks.begin(), looks.end(), test.least);
    entry->second = std::log(chance_of_crossing(looks, level_at_step(step)));
  }
  return entry->second;
}

}  // namespace

double chance_of_crossing(std::span<const int64_t> looks, double nominal_level) {
  if (looks.empty() || looks.front() < 2) fail("a sequential test needs a first look at two values or more");
  const auto bound_at = [&](int64_t count) {
    const auto n = static_cast<double>(count);
    if (!std::ranges::binary_search(looks, count)) return std::min(kFarthestW, std::sqrt(n));
    const double t = t_upper_quantile(nominal_level / 2, count - 1);
    return t * std::sqrt(n / (n - 1 + t * t));
  };
  LaterCrossing later = {bound_at(looks.back())};
  for (int64_t count = looks.back() - 1; count >= looks.front(); --count) {
    LaterCrossing earlier = {bound_at(count), std::sqrt(later.bound * later.bound - 1)};
    for (int cell = 0; cell <= LaterCrossing::kCells; ++cell)
      earlier.values[cell] = crossing_from(earlier.w_at(cell), count, later);
    later = earlier;
  }
  const double radius = std::sqrt(static_cast<double>(looks.front()));
  const double chance = mean_over_angle(looks.front() - 2, later.breaks(radius, 0),
                                        [&](double angle) { return later(radius * std::sin(angle)); });
  return std::clamp(chance, nominal_level, std::min(1.0, nominal_level * static_cast<double>(looks.size())));
}

double SequentialTest::repeated_p(double nominal_p) const {
  if (least >= most || !(nominal_p > 0 && nominal_p < 1)) return nominal_p;
  const double place = -std::log10(nominal_p) * kStepsPerDecade;
  if (place >= kLastStep)
    return nominal_p * std::exp(log_crossing_at_step(*this, kLastStep)) / level_at_step(kLastStep);
  const int step = static_cast<int>(place);
  return std::exp(std::lerp(log_crossing_at_step(*this, step), log_crossing_at_step(*this, step + 1), place - step));
}

double SequentialTest::nominal_level(double alpha) const {
  if (least >= most || alpha >= 1) return alpha;
  const double wanted = std::log(alpha);
  for (int step = static_cast<int>(-std::log10(alpha) * kStepsPerDecade); step < kLastStep; ++step) {
    const double above = log_crossing_at_step(*this, step);
    const double below = log_crossing_at_step(*this, step + 1);
    if (below <= wanted) return std::pow(10, -(step + (above - wanted) / (above - below)) / kStepsPerDecade);
  }
  return alpha * level_at_step(kLastStep) / std::exp(log_crossing_at_step(*this, kLastStep));
}

}  // namespace ablate
