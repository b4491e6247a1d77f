#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The three kinds of picture. Text is plain, and a number that is not finite is absent.
namespace ablate {

struct Drawing {
  std::string svg;
  std::string csv;  // the numbers that it shows
  double width = 0;
  std::string pdf;
};

struct ChartPoint {
  double x = 0;
  double y = 0;
  double low = NAN;
  double high = NAN;
  std::string label;          // for the CSV, in place of its series' name
  bool extrapolated = false;  // its marker is hollow, and a fit is dashed up to it
};

struct Series {
  enum class Form : uint8_t { kBand, kLineWithBars, kDots };

  std::string name;
  size_t style = 0;
  Form form = Form::kBand;
  std::vector<ChartPoint> points;
  std::string remark;           // follows the name in the legend
  std::vector<ChartPoint> fit;  // a curve through dots
};

struct Chart {
  std::string x_title;
  std::string y_title;
  bool log_x = false;
  bool log_y = false;
  std::vector<std::pair<double, std::string>> x_ticks;  // by default, round numbers
  std::optional<double> level;                          // a horizontal line to compare with
  std::string level_name;
  bool diagonal = false;
  std::vector<Series> series;
  bool categories = false;  // the ticks are names, at 0, 1, 2 and so on
};

Drawing draw_chart(const Chart& chart, const std::string& title);
// A small chart for each series, on the same axes, with the others' lines in grey.
Drawing draw_panels(const Chart& chart, const std::string& title);

struct ForestRow {
  std::string name;
  std::string remark;
  double value = NAN;
  double low = NAN;
  double high = NAN;
  std::vector<double> dots;
  size_t style = 0;
  std::string heading;  // of the group of rows that this one begins
};

struct Forest {
  static constexpr size_t kMostRows = 40;  // the largest are drawn

  std::string x_title;
  double margin = 0;  // shaded on both sides of zero
  std::vector<ForestRow> rows;
};

// The caller adds the CSV, here and for grids.
Drawing draw_forest(Forest forest, const std::string& title);

struct GridCell {
  size_t row = 0;
  size_t column = 0;
  double shade = 0;  // from -1 (orange) through white to 1 (blue)
  std::string text;
};

struct Grid {
  std::string title;  // of one panel among several
  std::string row_title;
  std::string column_title;
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  std::vector<GridCell> cells;
};

Drawing draw_grids(const std::vector<Grid>& panels, const std::string& title);

// In full, or empty.
std::string csv_number(double value);
// csv_row() of printable cells.
std::string csv_line(std::vector<std::string> cells);

}  // namespace ablate
