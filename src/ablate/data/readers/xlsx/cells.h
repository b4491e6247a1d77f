#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ablate/data/readers/xlsx/xml.h"
#include "ablate/data/table.h"

namespace ablate {

// What a workbook's cells refer to, and their values as a spreadsheet shows them.
class XlsxCells {
 public:
  // Takes workbookPr and calcPr, numFmts and cellXfs, and each si, in their files' order.
  void learn(const XmlElement& element, const std::string& file);

  // Of an element c. An empty cell and an error such as #N/A are missing, and a date is written as in ISO 8601.
  Cell value(const XmlElement& cell, const Location& where) const;
  // Whether the cell has a formula whose result no spreadsheet has stored yet.
  bool is_uncalculated(const XmlElement& cell) const;

 private:
  Cell number(double value, const XmlElement& cell) const;

  std::vector<std::string> strings_;
  size_t string_bytes_ = 0;
  std::map<int64_t, bool> format_shows_date_;
  std::vector<bool> style_shows_date_;
  bool counts_from_1904_ = false;
  bool awaits_calculation_ = false;
};

}  // namespace ablate
