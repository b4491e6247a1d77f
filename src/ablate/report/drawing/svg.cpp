#include "ablate/report/drawing/svg.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ablate/base/text.h"
#include "ablate/report/format.h"
#include "ablate/report/markup.h"

namespace ablate {
namespace {

std::string points_of(const std::vector<Point>& points) {
  std::string text;
  for (const Point& point : points) text += strf("{}{:.1f},{:.1f}", text.empty() ? "" : " ", point.x, point.y);
  return text;
}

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

}  // namespace

SeriesStyle SeriesStyle::numbered(size_t number) {
  // Okabe and Ito's colours, which the colour-blind can tell apart.
  constexpr std::array<const char*, kColors> kPalette = {"#0072b2", "#d55e00", "#009e73",
                                                         "#cc79a7", "#e69f00", "#56b4e9"};
  constexpr std::array<const char*, kColors> kDashes = {"7 3", "2 3", "9 3 2 3", "4 4", "13 4", "7 3 2 3 2 3"};
  if (number == 0) return {.width = 1.8};
  const size_t place = (number - 1) % kColors;
  return {kPalette.at(place), kDashes.at(place), place + 1, number > kColors, 1.8};
}

void Svg::text(Point at, std::string_view words, const TextStyle& style) {
  std::string attributes = strf(R"(x="{:.1f}" y="{:.1f}" font-size="{:g}" fill="{}" text-anchor="{}")", at.x,
                                at.y + 0.35 * style.size, style.size, style.color, style.anchor);
  if (style.turn != 0) attributes += strf(R"x( transform="rotate({:g} {:.1f} {:.1f})")x", style.turn, at.x, at.y);
  body_ += element("text", xml_text(words), attributes) + "\n";
}

void Svg::line(const std::vector<Point>& points, const SeriesStyle& style) {
  const std::string dashes = *style.dashes == 0 ? "" : strf(R"( stroke-dasharray="{}")", style.dashes);
  body_ += strf("<polyline points=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{:g}\"{}/>\n", points_of(points),
                style.color, style.width, dashes);
}

void Svg::area(const std::vector<Point>& points, std::string_view color, double opacity) {
  body_ += strf("<polygon points=\"{}\" fill=\"{}\" fill-opacity=\"{:g}\"/>\n", points_of(points), color, opacity);
}

void Svg::box(Point corner, Point size, std::string_view color) {
  body_ += strf("<rect x=\"{:g}\" y=\"{:g}\" width=\"{:g}\" height=\"{:g}\" fill=\"{}\"/>\n", corner.x, corner.y,
                size.x, size.y, color);
}

void Svg::marker(Point at, const SeriesStyle& style, double radius) {
  static const std::vector<std::vector<Point>> kOutlines = {
      {{-0.85, -0.85}, {0.85, -0.85}, {0.85, 0.85}, {-0.85, 0.85}},
      {{0, -1.2}, {1.1, 0.8}, {-1.1, 0.8}},
      {{0, -1.25}, {1.1, 0}, {0, 1.25}, {-1.1, 0}},
      {{0, 1.2}, {1.1, -0.8}, {-1.1, -0.8}},
      {{1.2, 0}, {-0.8, 1.1}, {-0.8, -1.1}},
      {{-1.2, 0}, {0.8, 1.1}, {0.8, -1.1}}};
  const std::string paint = strf(R"(fill="{}" stroke="{}")", style.hollow ? "#fff" : style.color, style.color);
  if (style.shape == 0) {
    body_ += strf("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{:g}\" {}/>\n", at.x, at.y, radius, paint);
    return;
  }
  std::vector<Point> corners = kOutlines.at(style.shape - 1);
  for (Point& corner : corners) corner = {at.x + radius * corner.x, at.y + radius * corner.y};
  body_ += strf("<polygon points=\"{}\" {}/>\n", points_of(corners), paint);
}

std::string Svg::finish(Point size, std::string_view title) const {
  return strf(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0:g}\" height=\"{1:g}\" viewBox=\"0 0 {0:g} {1:g}\" "
      "role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" stroke-linejoin=\"round\">\n<title>{2}</title>\n"
      "<rect width=\"{0:g}\" height=\"{1:g}\" fill=\"#fff\"/>\n{3}</svg>\n",
      std::ceil(size.x), std::ceil(size.y), xml_text(title), body_);
}

double text_width(std::string_view words, double size) {
  const auto broad =
      std::ranges::count_if(words, [](char c) { return (c >= 'A' && c <= 'Z') || c == 'm' || c == 'w'; });
  return size * (0.55 * static_cast<double>(display_width(printable(words))) + 0.2 * static_cast<double>(broad));
}

std::string shortened(std::string_view words, int64_t columns) {
  std::string whole = printable(words);
  if (display_width(whole) <= columns) return whole;
  const auto is_inside_character = [&](size_t i) { return is_continuation_byte(whole[i]); };
  size_t head = (columns - 1) / 2;
  size_t tail = whole.size() - columns / 2;
  while (is_inside_character(head)) --head;
  while (is_inside_character(tail)) ++tail;
  return whole.substr(0, head) + "…" + whole.substr(tail);
}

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
  std::vector<Tick> ticks;
  const double span = high_ - low_;
  if (!logarithmic_) {
    const double step = round_step(std::max(span / 6.5, whole_numbers ? 1.0 : 0.0));
    for (auto i = std::llround(std::ceil(low_ / step)); static_cast<double>(i) * step <= high_; ++i)
      ticks.push_back({static_cast<double>(i) * step, tick_label(static_cast<double>(i) * step, step)});
    return ticks;
  }
  const std::vector<double> factors = span < 2.5 ? std::vector<double>{1, 2, 5} : std::vector<double>{1};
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

std::string typeset(std::string number) { return number.starts_with('-') ? number.replace(0, 1, "−") : number; }

}  // namespace ablate
