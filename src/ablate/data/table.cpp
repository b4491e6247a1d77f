#include "ablate/data/table.h"

#include <algorithm>

#include "ablate/data/readers/json/nested.h"
#include "ablate/data/readers/readers.h"
#include "ablate/data/table_stream.h"

namespace ablate {
namespace {

std::vector<int64_t> find_columns(const Table& table, const std::string& name) {
  const std::vector<std::string>& columns = table.columns;
  std::vector<int64_t> exact;
  std::vector<int64_t> alike;
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    if (columns[i] == name) exact.push_back(i);
    if (fold_column_name(columns[i]) == fold_column_name(name)) alike.push_back(i);
  }
  if (!exact.empty()) return exact;
  if (alike.empty() && table.aliases.contains(name)) return find_columns({.columns = columns}, table.aliases.at(name));
  const int64_t number = parse_integer(name).value_or(0);
  if (alike.empty() && number >= 1 && number <= std::ssize(columns)) return {number - 1};
  return alike;
}

}  // namespace

bool Table::has_column(const std::string& name) const { return !find_columns(*this, name).empty(); }

int64_t Table::column(const std::string& name, const std::string& key, const Location& asked) const {
  const std::vector<int64_t> found = find_columns(*this, name);
  if (found.size() == 1) return found.front();
  if (found.size() > 1) {
    reject_at(asked, "{}: columns {} and {} of {} are both '{}'; give the number of one", key, found[0] + 1,
              found[1] + 1, source, name);
  }
  if (has_header) {
    std::vector<std::string> known = columns;
    std::ranges::move(nested_paths(*this), std::back_inserter(known));
    const std::string advice = suggest(name, known);
    reject_at(asked, "{}: {} has no column '{}'; {}{}{}", key, source, name, advice,
              header_in_doubt && !advice.ends_with('?') ? ", or set data.header: none if that is a row" : "",
              other_place);
  }
  if (columns.size() == 1 && other_place.empty()) {
    reject_at(asked, "{}: {} has no column '{}', only one text a line; if it has columns, set data.separator", key,
              source, name);
  }
  reject_at(asked, "{}: {} has no header to name a column '{}'; give a number from 1 to {}, or set data.header{}", key,
            source, name, columns.size(), other_place);
}

Table read_table(const fs::path& path, const TableOptions& options) {
  const DataSource source = open_source(path.string());
  Table table{.source = source.name};
  stream_table(source, options, [&](Table& piece, int64_t first_row) {
    table.columns = std::move(piece.columns);
    table.notes.insert(table.notes.end(), piece.notes.begin(), piece.notes.end());
    table.class_names.merge(piece.class_names);
    if (first_row == 0) {
      table.form = piece.form;
      table.has_header = piece.has_header;
      table.header_in_doubt = piece.header_in_doubt;
      table.aliases = piece.aliases;
      table.has_words = piece.has_words;
      table.other_place = piece.other_place;
    }
    if (piece.rows.empty()) return;
    table.crlf = piece.crlf && (first_row == 0 || table.crlf);
    table.files.by_first_row[first_row] = piece.source;
    std::ranges::move(piece.rows, std::back_inserter(table.rows));
    table.lines.insert(table.lines.end(), piece.lines.begin(), piece.lines.end());
  });
  for (std::vector<Cell>& row : table.rows) row.resize(table.columns.size());
  return table;
}

}  // namespace ablate
