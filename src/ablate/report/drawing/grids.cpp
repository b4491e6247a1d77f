#include <algorithm>
#include <array>

#include "ablate/base/text.h"
#include "ablate/report/drawing/canvas.h"

namespace ablate {
namespace {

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
    const double side = std::clamp(std::floor(200.0 / static_cast<double>(grid.columns.size())), 11.0, 18.0);
    cell = text > 0 ? Point{std::ceil(std::max(text + 7, 28.0)), 22} : Point{side, side};
    size = text > 0 ? 11 : 10;
    for (const std::string& row : grid.rows) rows.push_back(shortened(row, text > 0 ? 24 : 12));
    for (const std::string& column : grid.columns) columns.push_back(shortened(column, text > 0 ? 24 : 12));
    const double heading = widest_text(columns, size);
    if (text > 0 && (heading + 6) * static_cast<double>(columns.size()) < 250)
      cell.x = std::max(cell.x, std::ceil(heading + 6));
    turned = heading > cell.x - 2;
    corner = {std::ceil(widest_text(rows, size)) + (grid.row_title.empty() ? 10 : 28), grid.title.empty() ? 6.0 : 24.0};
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

void draw_grid(Canvas& canvas, const Grid& grid, const GridLayout& layout, Point origin) {
  const Point cell = layout.cell;
  const auto place = [&](double column, double row) {
    return Point{origin.x + layout.corner.x + cell.x * column, origin.y + layout.corner.y + cell.y * row};
  };
  const auto rows = static_cast<double>(grid.rows.size());
  const auto columns = static_cast<double>(grid.columns.size());
  canvas.box(place(0, 0), {cell.x * columns, cell.y * rows}, shade_color(0));
  for (const GridCell& entry : grid.cells) {
    const Point at = place(static_cast<double>(entry.column), static_cast<double>(entry.row));
    if (std::abs(entry.shade) > 0.005) canvas.box(at, cell, shade_color(entry.shade));
    if (!entry.text.empty())
      canvas.text({at.x + cell.x / 2, at.y + cell.y / 2}, entry.text,
                  {Anchor::kMiddle, 11, std::abs(entry.shade) > 0.62 ? kWhite : kInk});
  }
  for (size_t i = 0; i < layout.rows.size(); ++i) {
    const Point at = place(0, static_cast<double>(i) + 0.5);
    canvas.text({at.x - 5, at.y}, layout.rows[i], {Anchor::kEnd, layout.size, kMuted});
  }
  for (size_t i = 0; i < layout.columns.size(); ++i) {
    const Point at = place(static_cast<double>(i) + 0.5, rows);
    canvas.text({at.x, at.y + (layout.turned ? 5 : 11)}, layout.columns[i],
                {layout.turned ? Anchor::kEnd : Anchor::kMiddle, layout.size, kMuted, layout.turned});
  }
  const Point middle = place(columns / 2, rows / 2);
  if (!grid.title.empty()) canvas.text({place(0, 0).x, origin.y + 13}, grid.title);
  if (!grid.row_title.empty()) canvas.text({origin.x + 9, middle.y}, grid.row_title, {Anchor::kMiddle, 12, kInk, true});
  if (!grid.column_title.empty())
    canvas.text({middle.x, origin.y + layout.extent.y - 11}, grid.column_title, {Anchor::kMiddle});
}

}  // namespace

Drawing draw_grids(const std::vector<Grid>& panels, const std::string& title) {
  Canvas canvas;
  Point at;
  Point size;
  for (const Grid& grid : panels) {
    const GridLayout layout(grid);
    if (at.x > 0 && at.x + layout.extent.x > 2.05 * kColumnPixels) at = {0, size.y};
    draw_grid(canvas, grid, layout, at);
    at.x += layout.extent.x;
    size = {std::max(size.x, at.x), std::max(size.y, at.y + layout.extent.y)};
  }
  return canvas.finish(size, title);
}

}  // namespace ablate
