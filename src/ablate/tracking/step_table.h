#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ablate {

// A metrics.csv or speed.csv whose columns are not known beforehand. It has a row for each step.
class StepTable {
 public:
  void set(int64_t step, const std::string& column, double value);
  bool empty() const { return rows_.empty(); }
  std::string csv() const;

 private:
  std::vector<std::string> columns_;
  std::map<int64_t, std::vector<std::optional<double>>> rows_;
};

// TensorBoard's tag for a column of metrics.csv: train/loss for loss, and validation/loss for validation_loss.
std::string metric_tag(const std::string& column);
// The reverse. A name that is already a column's stays as it is.
std::string metric_column(const std::string& tag);

}  // namespace ablate
