#include "ablate/report/drawing/canvas.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ablate/base/text.h"
#include "ablate/report/drawing/font.h"
#include "ablate/report/format.h"
#include "ablate/report/markup.h"

namespace ablate {

SeriesStyle SeriesStyle::numbered(size_t number) {
  // Okabe and Ito's colours, which the colour-blind can tell apart, and a dark purple for their pale yellow.
  constexpr std::array<const char*, kColors> kPalette = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                         "#e69f00", "#56b4e9", "#5e3c99"};
  constexpr std::array<const char*, kColors> kDashes = {"6 2", "2 2", "7 2 2 2", "3 3", "10 3", "6 2 2 2 2 2", "4 1.5"};
  if (number == 0) return {.width = 1.5};
  const size_t place = (number - 1) % kColors;
  return {kPalette.at(place), kDashes.at(place), (place + 1) % kColors, number > kColors, 1.5};
}

void Canvas::text(Point at, std::string_view words, const TextStyle& style) {
  svg_.text(at, words, style);
  pdf_.text(at, words, style);
}

void Canvas::line(const std::vector<Point>& points, const SeriesStyle& style) {
  if (points.size() < 2) return;
  svg_.line(points, style);
  pdf_.line(points, style);
}

void Canvas::area(const std::vector<Point>& points, std::string_view color, double opacity) {
  if (points.size() < 3) return;
  svg_.area(points, color, opacity);
  pdf_.area(points, color, opacity);
}

void Canvas::box(Point corner, Point size, std::string_view color) {
  svg_.box(corner, size, color);
  pdf_.box(corner, size, color);
}

void Canvas::marker(Point at, const SeriesStyle& style, double radius) {
  static const std::vector<std::vector<Point>> kOutlines = {
      {{-0.85, -0.85}, {0.85, -0.85}, {0.85, 0.85}, {-0.85, 0.85}},
      {{0, -1.2}, {1.1, 0.8}, {-1.1, 0.8}},
      {{0, -1.25}, {1.1, 0}, {0, 1.25}, {-1.1, 0}},
      {{0, 1.2}, {1.1, -0.8}, {-1.1, -0.8}},
      {{1.2, 0}, {-0.8, 1.1}, {-0.8, -1.1}},
      {{-1.2, 0}, {0.8, 1.1}, {0.8, -1.1}}};
  const char* fill = style.hollow ? kWhite : style.color;
  if (style.shape == 0) {
    svg_.circle(at, radius, fill, style.color);
    pdf_.circle(at, radius, fill, style.color);
    return;
  }
  std::vector<Point> corners = kOutlines.at(style.shape - 1);
  for (Point& corner : corners) corner = {at.x + radius * corner.x, at.y + radius * corner.y};
  svg_.polygon(corners, fill, style.color);
  pdf_.polygon(corners, fill, style.color);
}

Drawing Canvas::finish(Point size, std::string_view title) const {
  size = {std::ceil(size.x), std::ceil(size.y)};
  Drawing drawing;
  drawing.svg = svg_.finish(size, title);
  drawing.pdf = pdf_.finish(size);
  drawing.width = size.x;
  return drawing;
}

double text_width(std::string_view words, double size) {
  constexpr double kWidestFont = 1.07;  // DejaVu Sans, which is what Linux has for Helvetica
  double width = 0;
  for (const int32_t code : code_points(words)) width += figure_font().advance(code);
  return kWidestFont * size * width;
}

double widest_text(const std::vector<std::string>& lines, double size) {
  double width = 0;
  for (const std::string& line : lines) width = std::max(width, text_width(line, size));
  return width;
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

std::vector<std::string> fitted_lines(std::string_view words, double width, double size, size_t most_lines) {
  constexpr double kNarrowLetter = 0.3;
  constexpr int64_t kFewest = 3;
  const auto most_columns = static_cast<int64_t>(width / (kNarrowLetter * size)) + kFewest;
  for (int64_t kept = std::min(display_width(printable(words)), most_columns * static_cast<int64_t>(most_lines));;
       kept -= 1 + kept / 16) {
    const std::string text = shortened(words, kept);
    int64_t columns = std::min(kept, most_columns);
    while (columns > kFewest && widest_text(wrap(text, columns), size) > width) --columns;
    std::vector<std::string> lines = wrap(text, columns);
    if (lines.size() <= most_lines || kept <= kFewest) return lines;
  }
}

std::string typeset(std::string number) { return number.starts_with('-') ? number.replace(0, 1, "−") : number; }

}  // namespace ablate
