#include <algorithm>

#include "ablate/report/drawing/axes.h"

namespace ablate {
namespace {

constexpr double kWidestLabel = 132;
constexpr double kHeadingHeight = 19;

void draw_forest_row(Canvas& canvas, const ForestRow& row, const Scale& x, double middle) {
  const SeriesStyle style = SeriesStyle::numbered(row.style);
  for (const double dot : row.dots) canvas.marker({x(dot), middle + 6}, {.color = kMuted, .hollow = true}, 1.8);
  if (!row.dots.empty()) middle -= 3;
  if (std::isfinite(row.low + row.high))
    canvas.line({{x(row.low), middle}, {x(row.high), middle}}, {.color = style.color, .width = 1.8});
  if (std::isfinite(row.value)) canvas.marker({x(row.value), middle}, style, 3.4);
}

struct ForestLabel {
  explicit ForestLabel(const ForestRow& row) : lines(fitted_lines(row.name, kWidestLabel, kTickSize, 4)) {
    if (!row.remark.empty()) lines.push_back(row.remark);
  }

  std::vector<std::string> lines;
  double top = 0;
  double bottom = 0;
};

void draw_forest_label(Canvas& canvas, const ForestRow& row, const ForestLabel& label, double right) {
  constexpr double kSpacing = kLineHeight - 1.5;
  if (!row.heading.empty()) {
    canvas.box({0, label.top - kHeadingHeight + 1}, {kPlotRight, kHeadingHeight - 3}, "#f0f2f6");
    canvas.text({3, label.top - kHeadingHeight / 2 - 0.5}, fitted_lines(row.heading, kPlotRight - 6, kTitleSize, 1)[0]);
  }
  double y = (label.top + label.bottom - kSpacing * static_cast<double>(label.lines.size() - 1)) / 2;
  for (const std::string& line : label.lines) {
    const bool is_remark = &line == &label.lines.back() && !row.remark.empty();
    canvas.text({right, y}, line, {Anchor::kEnd, is_remark ? kTickSize - 1 : kTickSize, is_remark ? kMuted : kInk});
    y += kSpacing;
  }
}

}  // namespace

Drawing draw_forest(Forest forest, const std::string& title) {
  if (forest.rows.size() > Forest::kMostRows) {
    std::ranges::stable_sort(forest.rows, std::greater(),
                             [](const ForestRow& row) { return std::isfinite(row.value) ? std::abs(row.value) : 0; });
    forest.rows.resize(Forest::kMostRows);
  }
  std::vector<double> values = {-forest.margin, forest.margin};
  std::vector<ForestLabel> labels;
  double left = 0;
  double bottom = kPlotTop;
  for (const ForestRow& row : forest.rows) {
    values.insert(values.end(), {row.value, row.low, row.high});
    values.insert(values.end(), row.dots.begin(), row.dots.end());
    ForestLabel& label = labels.emplace_back(row);
    left = std::max(left, widest_text(label.lines, kTickSize) + 9);
    const double roomy = std::min(40.0, 120 / static_cast<double>(forest.rows.size()));
    label.top = bottom + (row.heading.empty() ? 0 : kHeadingHeight);
    label.bottom = bottom = label.top + std::max(roomy, kLineHeight * static_cast<double>(label.lines.size()) + 3);
  }
  const Scale x(values, false, left, kPlotRight);
  Canvas canvas;
  if (forest.margin > 0)
    canvas.box({x(-forest.margin), kPlotTop}, {x(forest.margin) - x(-forest.margin), bottom - kPlotTop}, "#e6eaf0");
  for (const Scale::Tick& tick : x.ticks())
    canvas.line({{x(tick.value), kPlotTop}, {x(tick.value), bottom}}, kGridStyle);
  canvas.line({{left, bottom}, {kPlotRight, bottom}}, kAxisStyle);
  canvas.line({{x(0), kPlotTop}, {x(0), bottom}}, {});
  for (size_t i = 0; i < forest.rows.size(); ++i) {
    draw_forest_label(canvas, forest.rows[i], labels[i], left - 6);
    draw_forest_row(canvas, forest.rows[i], x, (labels[i].top + labels[i].bottom) / 2);
  }
  bottom =
      draw_x_title(canvas, forest.x_title, (left + kPlotRight) / 2, draw_tick_labels(canvas, x, x.ticks(), bottom));
  return canvas.finish({kColumnPixels, bottom}, title);
}

}  // namespace ablate
