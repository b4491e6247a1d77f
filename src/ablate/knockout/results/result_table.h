#pragma once

#include <functional>

#include "ablate/knockout/results/result.h"

namespace ablate {

// Rows as text or as CSV, with a column for each member that they list. There is at least one, and all list the same.
class ResultTable {
 public:
  ResultTable(size_t count, const std::function<void(size_t row, ResultRecord&)>& describe);

  template <class Row>
  explicit ResultTable(std::vector<Row> rows)
      : ResultTable(rows.size(), [&](size_t row, ResultRecord& record) { rows[row].describe(record); }) {}

  // Those rows, in that order.
  ResultTable only(const std::vector<size_t>& rows) const;

  std::string text(TextForm form) const;
  // An interval takes two columns. Each row ends with the members of `settings`.
  std::string csv(const Json& settings) const;

 private:
  int metric_decimals() const;

  std::vector<std::pair<std::string, Shown>> columns_;
  std::vector<std::shared_ptr<const Json>> rows_;
};

// As in JSON; empty if it is not finite.
std::string csv_value(double value);

}  // namespace ablate
