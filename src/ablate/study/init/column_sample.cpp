#include "ablate/study/init/column_sample.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "ablate/base/log.h"
#include "ablate/data/readers/json/nested.h"
#include "ablate/data/readers/lists.h"
#include "ablate/data/readers/readers.h"
#include "ablate/data/table_stream.h"

namespace ablate {
namespace {

// As in `Mon Apr 06 22:19:45 PDT 2009` or `April 6th, 2009 at 10 pm`: digits, and no words but a date's.
bool spells_date(std::string_view text) {
  constexpr std::string_view kNames = " jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun ";
  const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
  if (text.size() > 60 || std::ranges::count_if(text, is_digit) < 5 || parse_number(text)) return false;
  std::string letters(text);
  std::ranges::replace_if(letters, [](unsigned char c) { return c < 128 && std::isalpha(c) == 0; }, ' ');
  const std::vector<std::string> words = split(letters, ' ');
  const auto is_name = [&](const std::string& word) {
    return kNames.find(" " + lowercase(word.substr(0, 3)) + " ") != std::string_view::npos;
  };
  const auto is_zone = [](const std::string& word) {
    return word.size() <= 4 && std::ranges::none_of(word, [](unsigned char c) { return std::islower(c) != 0; });
  };
  return (std::ranges::any_of(words, is_name) || text.find(':') != std::string_view::npos) &&
         std::ranges::all_of(
             words, [&](const std::string& word) { return word.size() <= 2 || is_zone(word) || is_name(word); });
}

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
    dates += spells_date(text) ? 1 : 0;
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
  return 2 * phrases > cells && !has_dates() && (values.size() > kMostClasses || 4 * values.size() > cells);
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
