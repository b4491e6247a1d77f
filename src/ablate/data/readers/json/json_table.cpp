#include "ablate/data/readers/json/json_table.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>

#include "ablate/data/readers/limits.h"

namespace ablate {
namespace {

struct Unfolded {
  std::string form;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
};

bool is_json_object(const Cell& cell) { return cell.kind == Cell::Kind::kNested && cell.text.starts_with('{'); }

bool are_row_numbers(const std::vector<std::string>& keys) {
  return std::ranges::all_of(keys, [](const std::string& key) { return parse_integer(key).has_value(); });
}

Unfolded from_objects(const std::vector<Cell>& objects, std::string form, const std::string& source) {
  constexpr size_t kMostCells = 20'000'000;
  Unfolded table{std::move(form)};
  std::map<std::string, size_t> places;
  for (const Cell& object : objects) {
    JsonMembers members = members_of(object);
    std::vector<Cell>& row = table.rows.emplace_back();
    for (size_t i = 0; i < members.keys.size(); ++i) {
      const auto [place, added] = places.try_emplace(members.keys[i], places.size());
      if (places.size() > kMostColumns || places.size() * objects.size() > kMostCells)
        reject("{}: its rows have too many different keys; save them as JSON Lines, with the same keys", source);
      if (added) table.columns.push_back(members.keys[i]);
      row.resize(places.size());
      row[place->second] = std::move(members.values[i]);
    }
  }
  return table;
}

// Each member is a column, as a list or by row number.
std::optional<Unfolded> from_columns(const Table& object, std::vector<JsonMembers>& members) {
  const JsonMembers& first = members.front();
  const auto is_alike = [&](const JsonMembers& other) {
    return other.keys == first.keys && other.values.size() == first.values.size();
  };
  if (first.values.empty() || !are_row_numbers(first.keys) || !std::ranges::all_of(members, is_alike))
    return std::nullopt;
  Unfolded table{"a column under each key", object.columns, std::vector<std::vector<Cell>>(first.values.size())};
  for (JsonMembers& column : members) {
    for (size_t row = 0; row < table.rows.size(); ++row) table.rows[row].push_back(std::move(column.values[row]));
  }
  return table;
}

// pandas' orient="split".
std::optional<Unfolded> from_header_and_rows(const Table& object, const std::vector<JsonMembers>& members) {
  const size_t names = std::ranges::find(object.columns, "columns") - object.columns.begin();
  const size_t data = std::ranges::find(object.columns, "data") - object.columns.begin();
  if (std::max(names, data) == members.size()) return std::nullopt;
  Unfolded table{"the rows under 'data'", object.rows[0][names].items};
  for (const Cell& row : members[data].values) {
    table.rows.push_back(members_of(row).values);
    if (is_json_object(row) || table.rows.back().size() != table.columns.size()) return std::nullopt;
  }
  return table.columns.empty() ? std::nullopt : std::optional(std::move(table));
}

std::optional<Unfolded> find_table(const Table& object) {
  const std::vector<Cell>& cells = object.rows.front();
  std::vector<JsonMembers> members;
  std::vector<std::string> lists_of_rows;
  size_t found = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    const JsonMembers& each = members.emplace_back(members_of(cells[i]));
    if (!each.keys.empty() || each.values.empty() || !std::ranges::all_of(each.values, is_json_object)) continue;
    lists_of_rows.push_back(object.columns[i]);
    found = i;
  }
  if (lists_of_rows.size() > 1) {
    reject("{}: it holds several tables, under the keys {}; save each in a file of its own", object.source,
           join(lists_of_rows));
  }
  if (auto table = from_header_and_rows(object, members)) return table;
  if (!lists_of_rows.empty())
    return from_objects(members[found].values, strf("the rows under '{}'", lists_of_rows[0]), object.source);
  if (auto table = from_columns(object, members)) return table;
  if (!are_row_numbers(object.columns) || !std::ranges::all_of(cells, is_json_object)) return std::nullopt;
  return from_objects(cells, "a row under each key", object.source);
}

// A file may also have just one example.
bool is_example(const Table& object, const TableOptions& options) {
  if (object.columns.empty() || lowercase(object.source).find(".jsonl") != std::string::npos) return true;
  if (options.expected.empty() || !object.has_column(options.expected.front())) return false;
  const Cell::Kind kind = object.rows[0][object.column(options.expected.front(), "data.text", {object.source})].kind;
  return kind != Cell::Kind::kNested && (kind != Cell::Kind::kList || options.for_tagging == true);
}

}  // namespace

void unfold_table(Table& table, const TableOptions& options) {
  std::optional<Unfolded> found = is_example(table, options) ? std::nullopt : find_table(table);
  if (!found) return;
  table.form = "JSON, " + found->form;
  table.columns = std::move(found->columns);
  table.rows = std::move(found->rows);
  for (std::vector<Cell>& row : table.rows) row.resize(table.columns.size());
  table.lines.resize(table.rows.size());
  std::iota(table.lines.begin(), table.lines.end(), 1);
}

}  // namespace ablate
