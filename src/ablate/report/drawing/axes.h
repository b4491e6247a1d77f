#pragma once

#include <string>
#include <vector>

#include "ablate/report/drawing/canvas.h"

namespace ablate {

inline constexpr double kTickSize = 11;
inline constexpr double kTitleSize = 12;
inline constexpr double kLineHeight = 14;
inline constexpr double kPlotTop = 7;
inline constexpr double kPlotRight = kColumnPixels - 6;
inline constexpr SeriesStyle kGridStyle = {.color = kFaint, .width = 0.8};
inline constexpr SeriesStyle kAxisStyle = {.color = kMuted, .width = 0.8};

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

  double from() const { return from_; }
  double to() const { return to_; }

 private:
  bool logarithmic_;
  double low_;
  double high_;
  double from_;
  double to_;
};

// Whether the values are positive, and the largest is at least `ratio` times the smallest.
bool spans_ratio(const std::vector<double>& values, double ratio);

// Each of these starts at `top`, and gives its bottom edge.
// Numbers that would touch are left out.
double draw_tick_labels(Canvas& canvas, const Scale& x, const std::vector<Scale::Tick>& ticks, double top);
// Names are wrapped, or else turned.
double draw_category_labels(Canvas& canvas, const Scale& x, const std::vector<Scale::Tick>& ticks, double top);
double draw_x_title(Canvas& canvas, const std::string& title, double middle, double top);

// Along the left edge, between two heights. Gives its right edge.
double draw_y_title(Canvas& canvas, const std::string& title, double top, double bottom);

}  // namespace ablate
