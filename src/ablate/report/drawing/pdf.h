#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/report/drawing/style.h"

namespace ablate {

// One page, with the letters that it uses embedded as TrueType. It holds no date, so equal drawings give equal bytes.
// Canvas says what the calls mean.
class PdfWriter {
 public:
  void text(Point at, std::string_view words, const TextStyle& style);
  void line(const std::vector<Point>& points, const SeriesStyle& style);
  void area(const std::vector<Point>& points, std::string_view color, double opacity);
  void box(Point corner, Point size, std::string_view color);
  void circle(Point at, double radius, std::string_view fill, std::string_view edge);
  void polygon(const std::vector<Point>& corners, std::string_view fill, std::string_view edge);

  std::string finish(Point size) const;

 private:
  std::string content_;
  // Text is written as places in this list, so no character of a user's is ever part of the file's syntax.
  std::vector<int32_t> characters_ = {0xfffd};
  std::vector<double> opacities_;
};

}  // namespace ablate
