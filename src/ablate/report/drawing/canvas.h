#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/report/drawing/charts.h"
#include "ablate/report/drawing/pdf.h"
#include "ablate/report/drawing/svg.h"

namespace ablate {

// Draws each mark twice: in an SVG and in a PDF.
class Canvas {
 public:
  // `at.y` is the middle of the line.
  void text(Point at, std::string_view words, const TextStyle& style = {});
  void line(const std::vector<Point>& points, const SeriesStyle& style);
  void area(const std::vector<Point>& points, std::string_view color, double opacity);
  void box(Point corner, Point size, std::string_view color);
  void marker(Point at, const SeriesStyle& style, double radius);

  // Without its CSV.
  Drawing finish(Point size, std::string_view title) const;

 private:
  SvgWriter svg_;
  PdfWriter pdf_;
};

// In the PDF's font, and with a little to spare for the font that shows the SVG.
double text_width(std::string_view words, double size = 12);
double widest_text(const std::vector<std::string>& lines, double size);
// Printable, and with the middle left out if it has more than `columns`.
std::string shortened(std::string_view words, int64_t columns);
// Lines of at most `width` pixels. If they would be too many, the middle is left out.
std::vector<std::string> fitted_lines(std::string_view words, double width, double size, size_t most_lines);
// With a true minus sign.
std::string typeset(std::string number);

}  // namespace ablate
