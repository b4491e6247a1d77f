#include "ablate/data/labels/list_cells.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "ablate/data/labels/labels.h"
#include "ablate/data/labels/no_label.h"
#include "ablate/data/readers/lists.h"

namespace ablate {
namespace {

constexpr std::string_view kBetweenWords = " \t\r\n";

std::vector<std::string> split_at_any(std::string text, std::string_view separators) {
  std::ranges::replace_if(text, [&](char c) { return separators.find(c) < separators.size(); }, '\n');
  std::vector<std::string> items = split(text, '\n');
  std::erase_if(items, [](const std::string& item) { return trim(item).empty(); });
  return items;
}

// Nothing for a text that spells no list.
std::optional<std::vector<std::string>> items_in(const Table& table, int64_t row, int64_t column) {
  const Cell& cell = table.rows[row][column];
  if (cell.kind == Cell::Kind::kList) return cell.items;
  std::optional<WrittenList> list = cell.kind == Cell::Kind::kBytes ? std::nullopt : parse_list(cell.text);
  if (list && list->abridged) {
    reject_at(table.where(row),
              "the list in the column '{}' was printed with ... in place of some items; call .tolist() on each array, "
              "and save the file again",
              table.columns[column]);
  }
  if (list) return std::move(list->items);
  if (cell.kind == Cell::Kind::kNested || cell.kind == Cell::Kind::kBytes) {
    reject_at(table.where(row), "the column '{}' holds {}; give text or a flat list", table.columns[column],
              cell.kind == Cell::Kind::kNested ? "nested values" : "bytes that are not UTF-8 text");
  }
  return std::nullopt;
}

bool is_in_brackets(std::string_view text) {
  return std::ranges::any_of(std::array{"[]", "{}", "()"}, [&](std::string_view pair) {
    return text.starts_with(pair[0]) && text.find_first_of(pair, 1) == text.size() - 1 && text.ends_with(pair[1]);
  });
}

// Split at its commas, such a text would give classes like `['joy'`. A bracket followed by a space may be a tag.
bool opens_a_list(std::string_view text) {
  // After a type's name, as in array([1, 2]).
  const size_t call = text.find("([");
  if (call != std::string_view::npos && call < text.find_first_of(" ,;|")) return true;
  if (text.size() < 2 || std::string_view("[({").find(text[0]) == std::string_view::npos) return false;
  const bool is_unclosed = text[0] == '[' && text[1] != ' ' && text.find(']') == std::string_view::npos;
  return is_unclosed || text[1] == '\'' || text[1] == '"' || text.starts_with("[[") || text.starts_with("[{") ||
         text.starts_with("[(");
}

}  // namespace

std::vector<std::string> words_in(const Table& table, int64_t row, int64_t column, size_t tags) {
  std::optional<std::vector<std::string>> items = items_in(table, row, column);
  const Cell& cell = table.rows[row][column];
  if (items && (tags == 0 || items->size() == tags || cell.kind != Cell::Kind::kText)) return std::move(*items);
  std::vector<std::string> words = split_at_any(cell.text, kBetweenWords);
  const bool has_quotes = cell.text.find_first_of("'\"") != std::string::npos;
  return items && (words.size() != tags || has_quotes) ? std::move(*items) : std::move(words);
}

LabelLists::LabelLists(const Table& first, int64_t column, bool of_tags) : column_(column), of_tags_(of_tags) {
  for (const std::vector<Cell>& row : first.rows) {
    const std::string_view text = trim(row[column].text);
    bracketed_ &= text.empty() || is_in_brackets(text);
  }
}

std::vector<std::string> LabelLists::read(const Table& table, int64_t row) const {
  if (auto items = items_in(table, row, column_)) return std::move(*items);
  const std::string_view text = trim(table.rows[row][column_].text);
  if (opens_a_list(text)) {
    reject_at(table.where(row),
              "the list in the column '{}' is cut off, nested or badly quoted; write it as in ['a', 'b']",
              table.columns[column_]);
  }
  if (bracketed_ && is_in_brackets(text))
    return split_at_any(std::string(text.substr(1, text.size() - 2)), of_tags_ ? ", \t\r\n" : ",");
  std::vector<std::string> words = split_at_any(std::string(text), kBetweenWords);
  // A name may have spaces in it, but a number has none. With a decimal comma it would be no number here.
  const auto is_number = [](const std::string& word) { return parse_number(word).has_value(); };
  return of_tags_ || std::ranges::all_of(words, is_number) ? words : split_at_any(std::string(text), ",;|");
}

size_t LabelLists::multi_hot_length(const Table& first, size_t classes) const {
  std::map<size_t, int64_t> rows_by_length;
  int64_t rows = 0;
  int64_t fitting = 0;
  bool certain = false;
  for (int64_t row = 0; row < first.size(); ++row) {
    const std::vector<std::string> items = read(first, row);
    if (std::ranges::all_of(items, is_usual_mark) && items.size() < 2) continue;
    ++rows;
    std::set<double> values;
    size_t marks = 0;
    const auto is_flag = [&](const std::string& item) {
      if (item == "0" || item == "1") return values.insert(item == "1" ? 1 : 0), true;
      if (is_usual_mark(item)) return ++marks, true;
      const double value = parse_number(label_key(item)).value_or(-1);
      values.insert(value);
      return value >= 0 && value <= 1;
    };
    if (items.size() < 2 || !std::ranges::all_of(items, is_flag)) continue;
    ++fitting;
    ++rows_by_length[items.size()];
    // A list of classes' numbers has no fraction, and none of them twice.
    certain |= values.count(0) + values.count(1) + marks < items.size();
  }
  // Otherwise each row is [0, 1] or [1, 0]. As numbers of classes, those would all say the same.
  const bool is_multi_hot = certain ? 2 * fitting > rows : fitting == rows && rows > 0;
  if (!is_multi_hot) return 0;
  const size_t length = std::ranges::max_element(rows_by_length, {}, &std::pair<const size_t, int64_t>::second)->first;
  return certain || classes == 0 || classes == length ? length : 0;
}

size_t first_list_length(const Table& table, int64_t column) {
  for (int64_t row = 0; row < table.size(); ++row) {
    const Cell& cell = table.rows[row][column];
    if (cell.kind != Cell::Kind::kList && is_usual_mark(cell.text)) continue;
    return items_in(table, row, column).value_or(std::vector<std::string>()).size();
  }
  return 0;
}

}  // namespace ablate
