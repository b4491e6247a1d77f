#include "ablate/report/run_table.h"

#include <algorithm>
#include <cmath>

#include "ablate/base/csv.h"
#include "ablate/base/text.h"

namespace ablate {

RunTable::RunTable(std::string_view text) : rest_(text) {
  if (next()) columns_.assign(cells_.begin(), cells_.end());
}

size_t RunTable::column(std::string_view name) const { return std::ranges::find(columns_, name) - columns_.begin(); }

std::string_view RunTable::take_quoted() {
  std::string& cell = unquoted_.emplace_back();
  while (rest_.starts_with('"')) {
    const size_t end = std::min(rest_.find('"', 1), rest_.size());
    cell += rest_.substr(1, end - 1);
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
    if (rest_.starts_with('"')) cell += '"';
  }
  return cell;
}

bool RunTable::next() {
  cells_.clear();
  unquoted_.clear();
  while (true) {
    const bool quoted = rest_.starts_with('"');
    const std::string_view inside = quoted ? take_quoted() : "";
    const size_t end = std::ranges::find_if(rest_, [](char c) { return c == ',' || c == '\n'; }) - rest_.begin();
    if (end == rest_.size()) return false;
    cells_.push_back(unguarded_cell(quoted ? inside : rest_.substr(0, end)));
    const bool ends_row = rest_[end] == '\n';
    rest_.remove_prefix(end + 1);
    if (ends_row) return true;
  }
}

double RunTable::number(size_t column) const { return parse_number(text(column)).value_or(NAN); }

}  // namespace ablate
