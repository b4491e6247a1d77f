#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

struct Point {
  double x = 0;
  double y = 0;
};

inline constexpr const char* kInk = "#1c2230";
inline constexpr const char* kMuted = "#5b6474";
inline constexpr const char* kFaint = "#e4e7ec";

// Colour, dashes and marker all differ between styles, so that any one of them tells two series apart.
struct SeriesStyle {
  static constexpr size_t kColors = 6;
  // 0 is the baseline's. The colours come round again after kColors, with hollow markers.
  static SeriesStyle numbered(size_t number);

  const char* color = kInk;
  const char* dashes = "";
  size_t shape = 0;
  bool hollow = false;
  double width = 1;
};

struct TextStyle {
  const char* anchor = "start";
  double size = 12;
  const char* color = kInk;
  double turn = 0;  // degrees, clockwise
};

// A drawing in pixels from the top left. It uses no ids or style sheets, so that several can share a page.
class Svg {
 public:
  // `at.y` is the middle of the line.
  void text(Point at, std::string_view words, const TextStyle& style = {});
  void line(const std::vector<Point>& points, const SeriesStyle& style);
  void area(const std::vector<Point>& points, std::string_view color, double opacity);
  void box(Point corner, Point size, std::string_view color);
  void marker(Point at, const SeriesStyle& style, double radius = 4);

  std::string finish(Point size, std::string_view title) const;

 private:
  std::string body_;
};

// An estimate, since the reader's font is unknown.
double text_width(std::string_view words, double size = 12);
// Printable, and with the middle left out if it has more than `columns`.
std::string shortened(std::string_view words, int64_t columns);

// Places values along a line of pixels, with room to spare at the ends.
class Scale {
 public:
  struct Tick {
    double value;
    std::string label;
  };

  // Values that are not finite are ignored. A logarithmic scale needs the others to be positive.
  Scale(const std::vector<double>& values, bool logarithmic, double from, double to);

  double operator()(double value) const;
  std::vector<Tick> ticks(bool whole_numbers = false) const;

 private:
  bool logarithmic_;
  double low_;
  double high_;
  double from_;
  double to_;
};

// Whether the values are positive, and the largest is at least `ratio` times the smallest.
bool spans_ratio(const std::vector<double>& values, double ratio);
// With a true minus sign.
std::string typeset(std::string number);

}  // namespace ablate
