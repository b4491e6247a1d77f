#include "ablate/tracking/step_table.h"

#include <algorithm>

#include "ablate/base/csv.h"
#include "ablate/base/text.h"

namespace ablate {
namespace {

constexpr std::string_view kTrainTag = "train/";
constexpr std::string_view kValidationTag = "validation/";
constexpr std::string_view kValidationColumn = "validation_";

}  // namespace

void StepTable::set(int64_t step, const std::string& column, double value) {
  const size_t place = std::ranges::find(columns_, column) - columns_.begin();
  if (place == columns_.size()) columns_.push_back(column);
  std::vector<std::optional<double>>& row = rows_[step];
  row.resize(columns_.size());
  row[place] = value;
}

std::string StepTable::csv() const {
  std::string text = "step," + csv_row(columns_);
  for (const auto& [step, row] : rows_) {
    text += std::to_string(step);
    for (size_t i = 0; i < columns_.size(); ++i) text += i < row.size() && row[i] ? strf(",{}", *row[i]) : ",";
    text += '\n';
  }
  return text;
}

std::string metric_tag(const std::string& column) {
  if (column.starts_with(kValidationColumn))
    return strf("{}{}", kValidationTag, column.substr(kValidationColumn.size()));
  return column.find('/') == std::string::npos ? strf("{}{}", kTrainTag, column) : column;
}

std::string metric_column(const std::string& tag) {
  if (tag.starts_with(kValidationTag)) return strf("{}{}", kValidationColumn, tag.substr(kValidationTag.size()));
  return tag.starts_with(kTrainTag) ? tag.substr(kTrainTag.size()) : tag;
}

}  // namespace ablate
