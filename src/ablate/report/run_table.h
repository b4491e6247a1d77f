#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

// Reads back what csv_row() wrote, such as a run's metrics.csv, a row at a time. `text` must outlive it.
class RunTable {
 public:
  explicit RunTable(std::string_view text);

  const std::vector<std::string>& columns() const { return columns_; }
  // Past the last column when there is none of this name; such cells are empty.
  size_t column(std::string_view name) const;

  // False at the end. A last line that was cut short is no row.
  bool next();
  std::string_view text(size_t column) const { return column < cells_.size() ? cells_[column] : std::string_view(); }
  // NaN unless the cell is a finite number.
  double number(size_t column) const;

 private:
  std::string_view take_quoted();

  std::string_view rest_;
  std::vector<std::string> columns_;
  std::vector<std::string_view> cells_;
  std::deque<std::string> unquoted_;
};

}  // namespace ablate
