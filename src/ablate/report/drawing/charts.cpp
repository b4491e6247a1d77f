#include "ablate/report/drawing/charts.h"

#include <algorithm>
#include <array>

#include "ablate/base/csv.h"
#include "ablate/base/text.h"
#include "ablate/report/drawing/svg.h"
#include "ablate/report/format.h"

namespace ablate {
namespace {

// At this width the text is still legible in one column of a paper, and on a phone.
constexpr double kWidth = 460;
constexpr double kRight = kWidth - 14;
constexpr double kTop = 8;
constexpr size_t kMostMarkers = 16;  // on a band's line
constexpr SeriesStyle kGridStyle = {.color = kFaint};
constexpr SeriesStyle kAxisStyle = {.color = kMuted};
constexpr SeriesStyle kGuideStyle = {.color = kMuted, .dashes = "3 3"};

double widest(const std::vector<std::string>& labels, double size) {
  double width = 0;
  for (const std::string& label : labels) width = std::max(width, text_width(label, size));
  return width;
}

void draw_x_axis(Svg& svg, const Scale& x, const std::vector<Scale::Tick>& ticks, Point start,
                 const std::string& title) {
  double free_from = 0;
  for (const Scale::Tick& tick : ticks) {
    const double at = x(tick.value);
    const double half = text_width(tick.label, 11) / 2;
    svg.line({{at, kTop}, {at, start.y}}, kGridStyle);
    if (at - half < free_from) continue;
    svg.text({at, start.y + 12}, tick.label, {"middle", 11, kMuted});
    free_from = at + half + 4;
  }
  svg.line({start, {kRight, start.y}}, kAxisStyle);
  const std::string shown = shortened(title, 64);
  svg.text({std::min((start.x + kRight) / 2, kWidth - text_width(shown) / 2), start.y + 31}, shown, {"middle"});
}

void draw_series(Svg& svg, const Series& series, const Scale& x, const Scale& y) {
  const SeriesStyle style = SeriesStyle::numbered(series.style);
  std::vector<Point> points;
  points.reserve(series.points.size());
  for (const ChartPoint& point : series.points) points.push_back({x(point.x), y(point.y)});
  if (series.form != Series::Form::kDots) svg.line(points, style);
  const bool has_bars = series.form != Series::Form::kBand || points.size() == 1;
  for (size_t i = 0; i < points.size(); ++i) {
    const ChartPoint& point = series.points[i];
    if (has_bars && std::isfinite(point.low + point.high))
      svg.line({{points[i].x, y(point.low)}, {points[i].x, y(point.high)}}, {.color = style.color, .width = 1.3});
    if (has_bars || points.size() <= kMostMarkers) svg.marker(points[i], style, has_bars ? 4 : 3);
  }
}

void draw_band(Svg& svg, const Series& series, const Scale& x, const Scale& y) {
  std::vector<Point> outline;
  for (const ChartPoint& point : series.points) {
    if (!std::isfinite(point.low + point.high)) continue;
    outline.insert(outline.begin(), {x(point.x), y(point.low)});
    outline.push_back({x(point.x), y(point.high)});
  }
  if (outline.size() > 2) svg.area(outline, SeriesStyle::numbered(series.style).color, 0.15);
}

// Gives the bottom edge.
double draw_legend(Svg& svg, const Chart& chart, Point start) {
  Point at = start;
  const auto add = [&](const std::string& label, const SeriesStyle& style, bool has_line, bool has_marker) {
    const double width = 32 + text_width(label, 11.5);
    if (at.x > start.x && at.x + width > kWidth) at = {start.x, at.y + 18};
    if (has_line) svg.line({at, {at.x + 27, at.y}}, style);
    if (has_marker) svg.marker({at.x + (has_line ? 13.5 : 22), at.y}, style, 3.5);
    svg.text({at.x + 32, at.y}, label, {.size = 11.5});
    at.x += width + 12;
  };
  for (const Series& series : chart.series) {
    if (series.points.empty()) continue;
    add(shortened(series.name, 44) + series.remark, SeriesStyle::numbered(series.style),
        series.form != Series::Form::kDots, series.form != Series::Form::kBand || series.points.size() <= kMostMarkers);
  }
  if (chart.level) add(chart.level_name, kGuideStyle, true, false);
  return at.y + 12;
}

std::string chart_csv(const Chart& chart) {
  std::string csv = csv_line({"series", chart.x_title, chart.y_title, "low", "high"});
  for (const Series& series : chart.series) {
    for (const ChartPoint& point : series.points) {
      csv += csv_line({point.label.empty() ? series.name : point.label, csv_number(point.x), csv_number(point.y),
                       csv_number(point.low), csv_number(point.high)});
    }
  }
  if (chart.level) csv += csv_line({chart.level_name, "", csv_number(*chart.level), "", ""});
  return csv;
}

void draw_forest_row(Svg& svg, const ForestRow& row, const Scale& x, double middle) {
  const SeriesStyle style = SeriesStyle::numbered(row.style);
  for (const double dot : row.dots) svg.marker({x(dot), middle + 8}, {.color = kMuted, .hollow = true}, 2.4);
  if (!row.dots.empty()) middle -= 3;
  if (std::isfinite(row.low + row.high))
    svg.line({{x(row.low), middle}, {x(row.high), middle}}, {.color = style.color, .width = 2.2});
  if (std::isfinite(row.value)) svg.marker({x(row.value), middle}, style, 4.5);
}

std::string shade_color(double shade) {
  constexpr std::array kBlue = {8, 74, 145};
  constexpr std::array kOrange = {166, 62, 0};
  std::string color = "#";
  for (const int full : shade < 0 ? kOrange : kBlue)
    color += strf("{:02x}", std::lround(247 + (full - 247) * std::min(1.0, std::abs(shade))));
  return color;
}

struct GridLayout {
  explicit GridLayout(const Grid& grid) {
    double text = 0;
    for (const GridCell& entry : grid.cells) text = std::max(text, text_width(entry.text, 11));
    const double side = std::clamp(std::floor(200.0 / static_cast<double>(grid.columns.size())), 10.0, 18.0);
    cell = text > 0 ? Point{std::ceil(std::max(text + 10, 40.0)), 26} : Point{side, side};
    size = text > 0 ? 11 : 9;
    for (const std::string& row : grid.rows) rows.push_back(shortened(row, text > 0 ? 24 : 12));
    for (const std::string& column : grid.columns) columns.push_back(shortened(column, text > 0 ? 24 : 12));
    const double heading = widest(columns, size);
    if (text > 0 && (heading + 6) * static_cast<double>(columns.size()) < 340)
      cell.x = std::max(cell.x, std::ceil(heading + 6));
    turned = heading > cell.x - 2;
    corner = {std::ceil(widest(rows, size)) + (grid.row_title.empty() ? 10 : 28), grid.title.empty() ? 6.0 : 24.0};
    end = {corner.x + cell.x * static_cast<double>(columns.size()),
           corner.y + cell.y * static_cast<double>(rows.size())};
    extent = {std::max(end.x, corner.x + std::max(text_width(grid.title), text_width(grid.column_title))) + 10,
              end.y + (turned ? std::ceil(heading) + 10 : 22) + (grid.column_title.empty() ? 0 : 20)};
  }

  std::vector<std::string> rows;
  std::vector<std::string> columns;
  Point cell;
  Point corner;  // of the cells
  Point end;
  Point extent;
  double size;
  bool turned;
};

void draw_grid(Svg& svg, const Grid& grid, const GridLayout& layout, Point origin) {
  const Point cell = layout.cell;
  const auto place = [&](double column, double row) {
    return Point{origin.x + layout.corner.x + cell.x * column, origin.y + layout.corner.y + cell.y * row};
  };
  const auto rows = static_cast<double>(grid.rows.size());
  const auto columns = static_cast<double>(grid.columns.size());
  svg.box(place(0, 0), {cell.x * columns, cell.y * rows}, shade_color(0));
  for (const GridCell& entry : grid.cells) {
    const Point at = place(static_cast<double>(entry.column), static_cast<double>(entry.row));
    if (std::abs(entry.shade) > 0.005) svg.box(at, cell, shade_color(entry.shade));
    if (!entry.text.empty())
      svg.text({at.x + cell.x / 2, at.y + cell.y / 2}, entry.text,
               {"middle", 11, std::abs(entry.shade) > 0.62 ? "#fff" : kInk});
  }
  for (size_t i = 0; i < layout.rows.size(); ++i) {
    const Point at = place(0, static_cast<double>(i) + 0.5);
    svg.text({at.x - 5, at.y}, layout.rows[i], {"end", layout.size, kMuted});
  }
  for (size_t i = 0; i < layout.columns.size(); ++i) {
    const Point at = place(static_cast<double>(i) + 0.5, rows);
    svg.text({at.x, at.y + (layout.turned ? 5 : 11)}, layout.columns[i],
             {layout.turned ? "end" : "middle", layout.size, kMuted, layout.turned ? -90.0 : 0.0});
  }
  const Point middle = place(columns / 2, rows / 2);
  if (!grid.title.empty()) svg.text({place(0, 0).x, origin.y + 13}, grid.title);
  if (!grid.row_title.empty()) svg.text({origin.x + 9, middle.y}, grid.row_title, {"middle", 12, kInk, -90});
  if (!grid.column_title.empty()) svg.text({middle.x, origin.y + layout.extent.y - 11}, grid.column_title, {"middle"});
}

}  // namespace

Drawing draw_chart(const Chart& chart, const std::string& title) {
  constexpr double kBottom = 238;
  std::vector<Series> drawn = chart.series;
  std::vector<double> xs;
  std::vector<double> ys = {chart.level.value_or(NAN)};
  for (Series& series : drawn) {
    std::erase_if(series.points, [](const ChartPoint& point) { return !std::isfinite(point.x + point.y); });
    for (const ChartPoint& point : series.points) {
      xs.push_back(point.x);
      ys.insert(ys.end(), {point.y, point.low, point.high});
    }
  }
  const bool log_x = chart.log_x && spans_ratio(xs, 1);
  const bool log_y = chart.log_y && spans_ratio(ys, 1);
  const Scale y(ys, log_y, kBottom, kTop);
  double left = 0;
  for (const Scale::Tick& tick : y.ticks()) left = std::max(left, 30 + text_width(tick.label, 11));
  const Scale x(xs, log_x, left, kRight);

  Svg svg;
  for (const Scale::Tick& tick : y.ticks()) {
    svg.line({{left, y(tick.value)}, {kRight, y(tick.value)}}, kGridStyle);
    svg.text({left - 6, y(tick.value)}, tick.label, {"end", 11, kMuted});
  }
  std::vector<Scale::Tick> ticks;
  ticks.reserve(chart.x_ticks.size());
  for (const auto& [value, label] : chart.x_ticks) ticks.push_back({value, label});
  if (ticks.empty()) ticks = x.ticks(std::ranges::all_of(xs, [](double value) { return value == std::floor(value); }));
  draw_x_axis(svg, x, ticks, {left, kBottom}, chart.x_title + (log_x ? " (log scale)" : ""));
  svg.text({10, (kTop + kBottom) / 2}, chart.y_title + (log_y ? " (log scale)" : ""), {"middle", 12, kInk, -90});
  if (chart.diagonal) svg.line({{x(0), y(0)}, {x(1), y(1)}}, kGuideStyle);
  if (chart.level) svg.line({{left, y(*chart.level)}, {kRight, y(*chart.level)}}, kGuideStyle);
  for (const Series& series : drawn) {
    if (series.form == Series::Form::kBand) draw_band(svg, series, x, y);
  }
  for (const Series& series : drawn) draw_series(svg, series, x, y);
  const double height = draw_legend(svg, chart, {24, kBottom + 54});
  return {svg.finish({kWidth, height}, title), chart_csv(chart), kWidth};
}

Drawing draw_forest(Forest forest, const std::string& title) {
  constexpr int64_t kLabelColumns = 26;
  constexpr double kLine = 14;
  if (forest.rows.size() > Forest::kMostRows) {
    std::ranges::stable_sort(forest.rows, std::greater(),
                             [](const ForestRow& row) { return std::isfinite(row.value) ? std::abs(row.value) : 0; });
    forest.rows.resize(Forest::kMostRows);
  }
  std::vector<double> values = {-forest.margin, forest.margin};
  std::vector<std::vector<std::string>> labels;
  std::vector<double> edges = {kTop};
  double left = 0;
  for (const ForestRow& row : forest.rows) {
    values.insert(values.end(), {row.value, row.low, row.high});
    values.insert(values.end(), row.dots.begin(), row.dots.end());
    std::vector<std::string>& lines = labels.emplace_back(wrap(shortened(row.name, 3 * kLabelColumns), kLabelColumns));
    if (!row.remark.empty()) lines.push_back(row.remark);
    left = std::max(left, widest(lines, 12) + 14);
    const double roomy = std::min(56.0, 200 / static_cast<double>(forest.rows.size()));
    edges.push_back(edges.back() + std::max(roomy, kLine * static_cast<double>(lines.size()) + 8));
  }
  const Scale x(values, false, left, kRight);
  const double bottom = edges.back();
  Svg svg;
  if (forest.margin > 0)
    svg.box({x(-forest.margin), kTop}, {x(forest.margin) - x(-forest.margin), bottom - kTop}, "#eceff3");
  draw_x_axis(svg, x, x.ticks(), {left, bottom}, forest.x_title);
  svg.line({{x(0), kTop}, {x(0), bottom}}, {});
  for (size_t i = 0; i < forest.rows.size(); ++i) {
    const double middle = (edges[i] + edges[i + 1]) / 2;
    double y = middle - kLine * static_cast<double>(labels[i].size() - 1) / 2;
    for (const std::string& line : labels[i]) {
      const bool is_remark = &line == &labels[i].back() && !forest.rows[i].remark.empty();
      svg.text({left - 8, y}, line, {"end", is_remark ? 11.0 : 12.0, is_remark ? kMuted : kInk});
      y += kLine;
    }
    draw_forest_row(svg, forest.rows[i], x, middle);
  }
  return {svg.finish({kWidth, bottom + 44}, title), "", kWidth};
}

Drawing draw_grids(const std::vector<Grid>& panels, const std::string& title) {
  Svg svg;
  Point at;
  Point size;
  for (const Grid& grid : panels) {
    const GridLayout layout(grid);
    if (at.x > 0 && at.x + layout.extent.x > 2.2 * kWidth) at = {0, size.y};
    draw_grid(svg, grid, layout, at);
    at.x += layout.extent.x;
    size = {std::max(size.x, at.x), std::max(size.y, at.y + layout.extent.y)};
  }
  return {svg.finish(size, title), "", size.x};
}

std::string csv_number(double value) { return std::isfinite(value) ? strf("{}", value) : ""; }

std::string csv_line(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  return csv_row(cells);
}

}  // namespace ablate
