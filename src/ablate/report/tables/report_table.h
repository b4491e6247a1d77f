#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ablate/report/text_table.h"

// A table of results, before it is set in any form. Its text is plain.
namespace ablate {

inline constexpr const char* kSignificantMark = "*";
inline constexpr const char* kEquivalentMark = "≈";
inline constexpr const char* kIncomparableMark = "†";
inline constexpr const char* kExtrapolatedMark = "‡";

struct ReportCell {
  std::string text;
  std::string spread;  // follows ±
  std::string mark;
  Color color = Color::kNone;
  bool best = false;
};

struct ReportColumn {
  std::string title;
  Align align = Align::kRight;
  std::vector<ReportCell> cells;  // those that are missing at the end are empty
  bool continues = false;         // it means little without the column before
  bool minor = false;             // a phone does without it

  const ReportCell& cell(size_t row) const;
  bool has_marks() const;
};

struct ReportTable {
  std::string name;  // for a label
  std::string heading;
  std::string caption;                // whole sentences
  std::vector<ReportColumn> columns;  // the first names the rows
  std::string legend;                 // what its marks mean
  size_t reference_rows = 0;          // at the end

  size_t rows() const { return columns.front().cells.size(); }
  bool has_mark(const std::string& mark) const;

  std::string explanation() const { return legend.empty() ? caption : caption + " " + legend; }

  std::string markdown() const;
  // In parts, one under the other, if it is too wide.
  std::string terminal(bool color, int64_t width) const;
  std::string html() const;
};

// The columns of each part of a table, by index. Each begins with the first column, and is no wider than `limit` if
// two columns fit. The parts are as few and then as even as can be.
using Panels = std::vector<std::vector<size_t>>;
Panels split_into_panels(const ReportTable& table, const std::vector<double>& widths, double gap, double limit);

}  // namespace ablate
