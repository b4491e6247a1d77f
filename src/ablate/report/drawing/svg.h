#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ablate/report/drawing/style.h"

namespace ablate {

// It uses no ids or style sheets, so that several can share a page. Canvas says what the calls mean.
class SvgWriter {
 public:
  void text(Point at, std::string_view words, const TextStyle& style);
  void line(const std::vector<Point>& points, const SeriesStyle& style);
  void area(const std::vector<Point>& points, std::string_view color, double opacity);
  void box(Point corner, Point size, std::string_view color);
  void circle(Point at, double radius, std::string_view fill, std::string_view edge);
  void polygon(const std::vector<Point>& corners, std::string_view fill, std::string_view edge);

  std::string finish(Point size, std::string_view title) const;

 private:
  std::string body_;
};

}  // namespace ablate
