#include "ablate/report/drawing/charts.h"

#include <algorithm>

#include "ablate/base/csv.h"
#include "ablate/base/text.h"
#include "ablate/report/drawing/axes.h"
#include "ablate/report/format.h"

namespace ablate {
namespace {

constexpr size_t kMostMarkers = 16;  // on a band's line
constexpr SeriesStyle kGuideStyle = {.color = kMuted, .dashes = "3 3"};

// A chart's finite points, and the values that its axes must hold.
struct Plotted {
  explicit Plotted(const Chart& chart) : series(chart.series), ys({chart.level.value_or(NAN)}) {
    for (Series& each : series) {
      for (std::vector<ChartPoint>* points : {&each.points, &each.fit}) {
        std::erase_if(*points, [](const ChartPoint& point) { return !std::isfinite(point.x + point.y); });
        for (const ChartPoint& point : *points) {
          xs.push_back(point.x);
          ys.insert(ys.end(), {point.y, point.low, point.high});
        }
      }
    }
    std::erase_if(series, [](const Series& each) { return each.points.empty(); });
    if (chart.categories) xs.insert(xs.end(), {-0.4, static_cast<double>(chart.x_ticks.size()) - 0.6});
    log_x = chart.log_x && spans_ratio(xs, 1);
    log_y = chart.log_y && spans_ratio(ys, 1);
  }

  std::vector<Series> series;
  std::vector<double> xs;
  std::vector<double> ys;
  bool log_x;
  bool log_y;
};

struct Frame {
  Scale x;
  Scale y;

  Point operator()(const ChartPoint& point) const { return {x(point.x), y(point.y)}; }
};

std::string axis_title(const std::string& title, bool logarithmic) {
  return title + (logarithmic ? " (log scale)" : "");
}

std::vector<Scale::Tick> x_ticks_of(const Chart& chart, const Plotted& plotted, const Scale& x) {
  if (chart.x_ticks.empty())
    return x.ticks(std::ranges::all_of(plotted.xs, [](double value) { return value == std::floor(value); }));
  std::vector<Scale::Tick> ticks;
  ticks.reserve(chart.x_ticks.size());
  for (const auto& [value, label] : chart.x_ticks) ticks.push_back({value, label});
  return ticks;
}

double y_labels_width(const Scale& y) {
  double width = 0;
  for (const Scale::Tick& tick : y.ticks()) width = std::max(width, text_width(tick.label, kTickSize));
  return width + 5;
}

void draw_frame(Canvas& canvas, const Frame& frame, const std::vector<Scale::Tick>& x_ticks, bool labels_y) {
  const auto& [x, y] = frame;
  for (const Scale::Tick& tick : y.ticks()) {
    canvas.line({{x.from(), y(tick.value)}, {x.to(), y(tick.value)}}, kGridStyle);
    if (labels_y) canvas.text({x.from() - 4, y(tick.value)}, tick.label, {Anchor::kEnd, kTickSize, kMuted});
  }
  for (const Scale::Tick& tick : x_ticks) canvas.line({{x(tick.value), y.to()}, {x(tick.value), y.from()}}, kGridStyle);
  canvas.line({{x.from(), y.from()}, {x.to(), y.from()}}, kAxisStyle);
}

void draw_guides(Canvas& canvas, const Chart& chart, const Frame& frame) {
  const auto& [x, y] = frame;
  if (chart.diagonal) canvas.line({{x(0), y(0)}, {x(1), y(1)}}, kGuideStyle);
  if (chart.level) canvas.line({{x.from(), y(*chart.level)}, {x.to(), y(*chart.level)}}, kGuideStyle);
}

std::vector<Point> placed_points(const Series& series, const Frame& frame, double shift = 0) {
  std::vector<Point> points;
  points.reserve(series.points.size());
  for (const ChartPoint& point : series.points) points.push_back({frame.x(point.x) + shift, frame.y(point.y)});
  return points;
}

void draw_fit(Canvas& canvas, const Series& series, const Frame& frame) {
  const std::vector<ChartPoint>& fit = series.fit;
  const auto is_dashed = [&](size_t i) { return fit[i].extrapolated || fit[i + 1].extrapolated; };
  for (size_t i = 0; i + 1 < fit.size();) {
    const bool dashed = is_dashed(i);
    std::vector<Point> piece = {frame(fit[i])};
    for (; i + 1 < fit.size() && is_dashed(i) == dashed; ++i) piece.push_back(frame(fit[i + 1]));
    canvas.line(piece,
                {.color = SeriesStyle::numbered(series.style).color, .dashes = dashed ? "4 3" : "", .width = 1.2});
  }
}

void draw_series(Canvas& canvas, const Series& series, const Frame& frame, double shift) {
  const SeriesStyle style = SeriesStyle::numbered(series.style);
  const std::vector<Point> points = placed_points(series, frame, shift);
  draw_fit(canvas, series, frame);
  if (series.form != Series::Form::kDots) canvas.line(points, style);
  const bool has_bars = series.form != Series::Form::kBand || points.size() == 1;
  for (size_t i = 0; i < points.size(); ++i) {
    const ChartPoint& point = series.points[i];
    if (has_bars && std::isfinite(point.low + point.high))
      canvas.line({{points[i].x, frame.y(point.low)}, {points[i].x, frame.y(point.high)}}, {.color = style.color});
    SeriesStyle marker = style;
    marker.hollow = marker.hollow || point.extrapolated;
    if (has_bars || points.size() <= kMostMarkers) canvas.marker(points[i], marker, has_bars ? 2.8 : 2);
  }
}

void draw_band(Canvas& canvas, const Series& series, const Frame& frame, double opacity) {
  std::vector<Point> outline;
  for (const ChartPoint& point : series.points) {
    if (series.form != Series::Form::kBand || !std::isfinite(point.low + point.high)) continue;
    outline.insert(outline.begin(), {frame.x(point.x), frame.y(point.low)});
    outline.push_back({frame.x(point.x), frame.y(point.high)});
  }
  canvas.area(outline, SeriesStyle::numbered(series.style).color, opacity);
}

// Series that share their places on the x axis stand side by side, so that no bar hides another.
double shift_of(const Chart& chart, const Plotted& plotted, size_t index) {
  if (plotted.series[index].form == Series::Form::kBand || chart.x_ticks.empty()) return 0;
  const auto count = static_cast<double>(plotted.series.size());
  return (static_cast<double>(index) - (count - 1) / 2) * std::min(5.0, 20 / count);
}

struct LegendEntry {
  std::string label;
  SeriesStyle style;
  bool has_line;
  bool has_marker;
};

std::vector<LegendEntry> legend_of(const Chart& chart, const Plotted& plotted) {
  std::vector<LegendEntry> entries;
  for (const Series& series : plotted.series) {
    SeriesStyle style = SeriesStyle::numbered(series.style);
    if (!series.fit.empty()) style.dashes = "";
    entries.push_back({series.name + series.remark, style, series.form != Series::Form::kDots || !series.fit.empty(),
                       series.form != Series::Form::kBand || series.points.size() <= kMostMarkers});
  }
  if (chart.level && !chart.level_name.empty()) entries.push_back({chart.level_name, kGuideStyle, true, false});
  return entries;
}

// In even columns. Gives the bottom edge.
double draw_legend(Canvas& canvas, const std::vector<LegendEntry>& entries, double top) {
  constexpr double kSample = 24;
  constexpr double kIndent = kSample + 4;
  constexpr double kGap = 10;
  double width = 0;
  for (const LegendEntry& entry : entries) width = std::max(width, kIndent + text_width(entry.label, kTickSize) + kGap);
  width = std::min(width, kColumnPixels);
  const size_t columns = std::min(entries.size(), static_cast<size_t>(kColumnPixels / std::max(width, 1.0)));
  const double left = (kColumnPixels + kGap - width * static_cast<double>(columns)) / 2;
  double bottom = top;
  for (size_t i = 0; i < entries.size(); ++i) {
    const LegendEntry& entry = entries[i];
    if (i % columns == 0) top = bottom;
    Point at = {left + width * static_cast<double>(i % columns), top + kLineHeight / 2 + 1};
    if (entry.has_line) canvas.line({at, {at.x + kSample, at.y}}, entry.style);
    if (entry.has_marker) canvas.marker({at.x + (entry.has_line ? kSample / 2 : kSample - 4), at.y}, entry.style, 2.8);
    for (const std::string& line : fitted_lines(entry.label, width - kIndent - kGap + 0.1, kTickSize, 2)) {
      canvas.text({at.x + kIndent, at.y}, line, {.size = kTickSize});
      bottom = std::max(bottom, at.y + kLineHeight / 2);
      at.y += kLineHeight - 1;
    }
  }
  return bottom + 2;
}

Drawing with_csv(Drawing drawing, const Chart& chart) {
  drawing.csv = csv_line({"series", chart.x_title, chart.y_title, "low", "high"});
  const auto add = [&](const std::string& name, const ChartPoint& point) {
    drawing.csv +=
        csv_line({name, chart.categories ? chart.x_ticks.at(static_cast<size_t>(point.x)).second : csv_number(point.x),
                  csv_number(point.y), csv_number(point.low), csv_number(point.high)});
  };
  for (const Series& series : chart.series) {
    for (const ChartPoint& point : series.points)
      add((point.label.empty() ? series.name : point.label) + (point.extrapolated ? " (extrapolated)" : ""), point);
    for (const ChartPoint& point : series.fit)
      add(series.name + (point.extrapolated ? " (fit, extrapolated)" : " (fit)"), point);
  }
  if (chart.level && !chart.level_name.empty())
    drawing.csv += csv_line({chart.level_name, "", csv_number(*chart.level), "", ""});
  return drawing;
}

void draw_panel(Canvas& canvas, const Plotted& plotted, const Series& series, const Frame& frame) {
  const SeriesStyle style = {.color = SeriesStyle::numbered(series.style).color, .width = 1.4};
  for (const Series& other : plotted.series) {
    if (&other != &series) canvas.line(placed_points(other, frame), {.color = "#c5cad3", .width = 0.6});
  }
  draw_band(canvas, series, frame, 0.2);
  canvas.line(placed_points(series, frame), style);
  if (series.points.size() == 1) canvas.marker(frame(series.points.front()), style, 2.8);
}

}  // namespace

Drawing draw_chart(const Chart& chart, const std::string& title) {
  constexpr double kBottom = 180;
  const Plotted plotted(chart);
  Canvas canvas;
  const Scale y(plotted.ys, plotted.log_y, kBottom, kPlotTop);
  const double left =
      draw_y_title(canvas, axis_title(chart.y_title, plotted.log_y), kPlotTop, kBottom) + y_labels_width(y);
  const Frame frame = {Scale(plotted.xs, plotted.log_x, left, kPlotRight), y};
  const std::vector<Scale::Tick> ticks = x_ticks_of(chart, plotted, frame.x);
  draw_frame(canvas, frame, ticks, true);
  draw_guides(canvas, chart, frame);
  for (const Series& series : plotted.series) draw_band(canvas, series, frame, plotted.series.size() > 3 ? 0.09 : 0.15);
  for (size_t i = 0; i < plotted.series.size(); ++i)
    draw_series(canvas, plotted.series[i], frame, shift_of(chart, plotted, i));
  double bottom = (chart.categories ? draw_category_labels : draw_tick_labels)(canvas, frame.x, ticks, kBottom);
  bottom = draw_x_title(canvas, axis_title(chart.x_title, plotted.log_x), (left + kPlotRight) / 2, bottom);
  bottom = draw_legend(canvas, legend_of(chart, plotted), bottom + 2);
  return with_csv(canvas.finish({kColumnPixels, bottom}, title), chart);
}

Drawing draw_panels(const Chart& chart, const std::string& title) {
  constexpr size_t kColumns = 2;
  constexpr double kHeight = 72;
  constexpr double kGap = 14;
  const Plotted plotted(chart);
  const size_t count = plotted.series.size();
  // The titles stand over the panels, so they have half the figure whatever the axis takes.
  constexpr double kTitleWidth = (kColumnPixels - 76) / kColumns;
  std::vector<std::vector<std::string>> names;
  size_t name_lines = 1;
  for (const Series& series : plotted.series)
    name_lines = std::max(name_lines, names.emplace_back(fitted_lines(series.name, kTitleWidth, kTickSize, 2)).size());
  const double pitch = kHeight + 8 + 13 * static_cast<double>(name_lines);
  const size_t rows = (count + kColumns - 1) / kColumns;
  const double bottom = pitch * static_cast<double>(rows);

  Canvas canvas;
  const double left = draw_y_title(canvas, chart.y_title, pitch - kHeight, bottom) +
                      y_labels_width(Scale(plotted.ys, false, kHeight, 0));
  const double width = (kPlotRight - left - kGap) / kColumns;
  for (size_t i = 0; i < count; ++i) {
    const size_t row = i / kColumns;
    const Point corner = {left + (width + kGap) * static_cast<double>(i % kColumns),
                          pitch * static_cast<double>(row + 1)};
    const Frame frame = {Scale(plotted.xs, false, corner.x, corner.x + width),
                         Scale(plotted.ys, false, corner.y, corner.y - kHeight)};
    const std::vector<Scale::Tick> ticks = x_ticks_of(chart, plotted, frame.x);
    draw_frame(canvas, frame, ticks, i % kColumns == 0);
    draw_guides(canvas, chart, frame);
    draw_panel(canvas, plotted, plotted.series[i], frame);
    for (size_t line = 0; line < names[i].size(); ++line)
      canvas.text({corner.x, corner.y - kHeight + 5 - 13 * static_cast<double>(names[i].size() - line)}, names[i][line],
                  {.size = kTickSize});
    if (i + kColumns >= count) draw_tick_labels(canvas, frame.x, ticks, corner.y);
  }
  const double end = draw_x_title(canvas, chart.x_title, (left + kPlotRight) / 2, bottom + 18);
  return with_csv(canvas.finish({kColumnPixels, end}, title), chart);
}

std::string csv_number(double value) { return std::isfinite(value) ? strf("{}", value) : ""; }

std::string csv_line(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  return csv_row(cells);
}

}  // namespace ablate
