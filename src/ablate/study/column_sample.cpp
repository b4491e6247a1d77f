#include "ablate/study/column_sample.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "ablate/base/log.h"
#include "ablate/data/readers/lists.h"
#include "ablate/data/readers/nested.h"
#include "ablate/data/readers/readers.h"
#include "ablate/data/table_stream.h"

namespace ablate {
namespace {

// `paths` gets those of the nested fields.
ColumnSample read_first_rows(const DataSource& source, const TableOptions& options, std::vector<std::string>& paths) {
  constexpr size_t kEnoughRows = 50'000;  // that a file sorted by label shows more than one
  struct Enough {};
  ColumnSample sample;
  try {
    stream_table(source, options, [&](Table& piece, int64_t first_row) {
      if (first_row == 0) paths = nested_paths(piece);
      sample.columns.resize(piece.columns.size());
      for (size_t i = 0; i < piece.columns.size(); ++i) sample.columns[i].name = piece.columns[i];
      for (const std::vector<Cell>& row : std::exchange(piece.rows, {})) {
        for (size_t i = 0; i < row.size(); ++i) sample.columns[i].add(row[i]);
        ++sample.rows;
      }
      sample.head = piece;
      sample.head.source = source.name;
      if (sample.rows >= kEnoughRows) throw Enough();
    });
  } catch (const Enough&) {
    log_debug("guessing from the first rows of {}", source.name);
  }
  return sample;
}

}  // namespace

void SampledColumn::add(const Cell& cell) {
  if (cell.kind == Cell::Kind::kMissing) return;
  ++cells;
  has_bytes |= cell.kind == Cell::Kind::kBytes;
  is_nested |= cell.kind == Cell::Kind::kNested;
  length += cell.text.size();
  for (const std::string& item : cell.items) length += item.size();
  const std::string_view text = cell.kind == Cell::Kind::kText ? trim(cell.text) : "";
  if (cell.kind == Cell::Kind::kList || parse_list(text)) {
    ++lists;
  } else if (cell.kind == Cell::Kind::kText) {
    if (values.size() <= kMostClasses) values.insert(cell.text);
    // Chinese, Japanese and Thai have no spaces.
    phrases += std::ranges::count(text, ' ') > 1 || std::ranges::count_if(text, is_continuation_byte) > 10 ? 1 : 0;
  }
  const std::optional<double> number = parse_number(text);
  is_numeric &= number.has_value();
  has_fractions |= number && *number != std::floor(*number);
  is_binary &=
      number == 0 || number == 1 || (text.size() <= 5 && (lowercase(text) == "true" || lowercase(text) == "false"));
}

bool SampledColumn::is_named(std::initializer_list<const char*> names) const {
  return std::ranges::count(names, fold_column_name(name.substr(name.rfind('.') + 1))) > 0;
}

bool SampledColumn::ends_in(std::initializer_list<const char*> words) const {
  const auto is_lower = [](unsigned char c) { return std::islower(c) != 0; };
  const auto is_upper = [](unsigned char c) { return std::isupper(c) != 0; };
  size_t start = name.find_last_of(" _-.") + 1;
  for (size_t i = start + 1; i < name.size(); ++i) {
    if (is_lower(name[i - 1]) && is_upper(name[i])) start = i;
  }
  return std::ranges::count(words, lowercase(name.substr(start))) > 0;
}

bool SampledColumn::has_prose() const {
  return 2 * phrases > cells && (values.size() > kMostClasses || 4 * values.size() > cells);
}

ColumnSample sample_columns(const DataSource& source, TableOptions options) {
  std::vector<std::string> paths;
  ColumnSample sample = read_first_rows(source, options, paths);
  if (!paths.empty()) {
    options.expected.insert(options.expected.end(), paths.begin(), paths.end());
    sample = read_first_rows(source, options, paths);
  }
  if (std::ranges::none_of(sample.columns, [](const SampledColumn& column) { return column.cells > 0; }))
    reject("{}: there are no rows with values; name a file with examples", source.name);
  return sample;
}

}  // namespace ablate
