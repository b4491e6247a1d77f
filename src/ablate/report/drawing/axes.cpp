#include "ablate/report/drawing/axes.h"

#include <algorithm>
#include <cmath>

#include "ablate/base/text.h"

namespace ablate {
namespace {

std::pair<double, double> range_of(const std::vector<double>& values) {
  std::pair<double, double> range(INFINITY, -INFINITY);
  for (const double value : values) {
    if (std::isfinite(value)) range = {std::min(range.first, value), std::max(range.second, value)};
  }
  return range;
}

// 1, 2 or 5 times a power of ten, and at least `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::string tick_label(double value, double step) {
  if (value == 0) return "0";
  if (step < 1e-5 || step >= 1e18) return typeset(strf("{:.6g}", value));
  if (step < 1000)
    return typeset(strf("{:.{}f}", value, std::max(0, -static_cast<int>(std::floor(std::log10(step) + 1e-9)))));
  const int thousands = std::clamp(static_cast<int>(std::log10(std::abs(value)) / 3 + 1e-9), 1, 6);
  return typeset(strf("{:.6g}{}", value / std::pow(1000, thousands), " kMGTPE"[thousands]));
}

std::vector<Scale::Tick> even_ticks(double low, double high, double least_step) {
  const double step = round_step(least_step);
  std::vector<Scale::Tick> ticks;
  for (auto i = std::llround(std::ceil(low / step)); static_cast<double>(i) * step <= high; ++i)
    ticks.push_back({static_cast<double>(i) * step, tick_label(static_cast<double>(i) * step, step)});
  return ticks;
}

// Where a label is centred so that it stays inside the figure.
double kept_inside(double middle, double width) {
  return std::max(std::min(middle, kColumnPixels - 1 - width / 2), width / 2 + 1);
}

}  // namespace

Scale::Scale(const std::vector<double>& values, bool logarithmic, double from, double to)
    : logarithmic_(logarithmic), from_(from), to_(to) {
  constexpr double kLargest = 1e300;
  auto [low, high] = range_of(values);
  if (low > high) low = high = 1;
  low = logarithmic ? std::log10(low) : std::clamp(low, -kLargest, kLargest);
  high = logarithmic ? std::log10(high) : std::clamp(high, -kLargest, kLargest);
  const bool is_point = high - low <= 1e-9 * std::abs(high) + 1 / kLargest;
  const double room = !is_point ? 0.05 * (high - low) : std::abs(high) < 1e-200 ? 1 : 0.1 * std::abs(high);
  low_ = low - room;
  high_ = high + room;
}

double Scale::operator()(double value) const {
  const double place = std::clamp(logarithmic_ ? std::log10(value) : value, low_, high_);
  return from_ + (place - low_) / (high_ - low_) * (to_ - from_);
}

std::vector<Scale::Tick> Scale::ticks(bool whole_numbers) const {
  const double span = high_ - low_;
  const double most = std::clamp(std::abs(to_ - from_) / 26, 5.0, 6.5);
  if (!logarithmic_) return even_ticks(low_, high_, std::max(span / most, whole_numbers ? 1.0 : 0.0));
  if (span < 0.8)
    return even_ticks(std::pow(10, low_), std::pow(10, high_), (std::pow(10, high_) - std::pow(10, low_)) / most);
  std::vector<Tick> ticks;
  const std::vector<double> factors = span < 2.2 ? std::vector<double>{1, 2, 5} : std::vector<double>{1};
  for (int power = static_cast<int>(std::floor(low_)); power <= high_; power += 1 + static_cast<int>(span / 7)) {
    for (const double factor : factors) {
      const double value = factor * std::pow(10, power);
      if (std::log10(value) >= low_ && std::log10(value) <= high_)
        ticks.push_back({value, tick_label(value, std::pow(10, power))});
    }
  }
  return ticks;
}

bool spans_ratio(const std::vector<double>& values, double ratio) {
  const auto [low, high] = range_of(values);
  return low > 0 && high >= ratio * low;
}

double draw_tick_labels(Canvas& canvas, const Scale& x, const std::vector<Scale::Tick>& ticks, double top) {
  constexpr double kGap = 5;
  // Every second or third, so that those that stay are evenly spaced, and 0 is among them.
  const size_t zero = std::ranges::find(ticks, "0", &Scale::Tick::label) - ticks.begin();
  for (size_t stride = 1; stride <= ticks.size(); ++stride) {
    std::vector<std::pair<double, const std::string*>> placed;
    double free_from = 0;
    bool touch = false;
    for (size_t i = zero < ticks.size() ? zero % stride : 0; i < ticks.size(); i += stride) {
      const double width = text_width(ticks[i].label, kTickSize);
      const double middle = kept_inside(x(ticks[i].value), width);
      touch = touch || middle - width / 2 < free_from;
      free_from = middle + width / 2 + kGap;
      placed.emplace_back(middle, &ticks[i].label);
    }
    if (touch) continue;
    for (const auto& [middle, label] : placed)
      canvas.text({middle, top + 10}, *label, {Anchor::kMiddle, kTickSize, kMuted});
    break;
  }
  return top + 18;
}

double draw_category_labels(Canvas& canvas, const Scale& x, const std::vector<Scale::Tick>& ticks, double top) {
  constexpr double kNarrowestWrapped = 52;
  constexpr double kLongestTurned = 90;
  const double room = (x.to() - x.from()) / static_cast<double>(ticks.size()) / 1.1 - 3;
  const bool turned =
      room < kNarrowestWrapped &&
      std::ranges::any_of(ticks, [&](const Scale::Tick& tick) { return text_width(tick.label, kTickSize) > room; });
  double bottom = top;
  for (const Scale::Tick& tick : ticks) {
    double y = top + 4;
    for (const std::string& line :
         fitted_lines(tick.label, turned ? kLongestTurned : room, kTickSize, turned ? 1 : 3)) {
      canvas.text({x(tick.value), turned ? y : y + 6}, line,
                  {turned ? Anchor::kEnd : Anchor::kMiddle, kTickSize, kMuted, turned});
      y += turned ? text_width(line, kTickSize) : kLineHeight - 1;
    }
    bottom = std::max(bottom, y + 1);
  }
  return bottom;
}

double draw_x_title(Canvas& canvas, const std::string& title, double middle, double top) {
  for (const std::string& line : fitted_lines(title, kColumnPixels - 4, kTitleSize, 2)) {
    canvas.text({kept_inside(middle, text_width(line, kTitleSize)), top + 9}, line, {Anchor::kMiddle, kTitleSize});
    top += kLineHeight;
  }
  return top + 4;
}

double draw_y_title(Canvas& canvas, const std::string& title, double top, double bottom) {
  double right = 0;
  for (const std::string& line : fitted_lines(title, bottom - top + 2 * (kPlotTop - 1), kTitleSize, 3)) {
    canvas.text({right + 9, (top + bottom) / 2}, line, {Anchor::kMiddle, kTitleSize, kInk, true});
    right += kLineHeight;
  }
  return right + 5;
}

}  // namespace ablate
