#include "ablate/study/compare/number_column.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "ablate/base/written_numbers.h"
#include "ablate/data/readers/readers.h"

namespace ablate {
namespace {

struct NumberCell {
  std::string digits;  // empty when there is no number
  bool percent = false;
};

bool means_no_number(const std::string& word) {
  static const std::set<std::string> kWords = {"",    "nan",  "-nan", "na", "n/a",      "<na>",      "null", "none",
                                               "inf", "-inf", "+inf", "-",  "infinity", "-infinity", "–",    "—"};
  // Such as #DIV/0! and #N/A, which each language has its own of.
  return kWords.contains(word) ||
         (word.size() > 1 && word[0] == '#' && std::isalpha(static_cast<unsigned char>(word[1])) != 0);
}

NumberCell tidy_number(const Cell& cell) {
  // This also makes every kind of space a plain one.
  std::string text = fold_name(cell.text);
  if (text.starts_with('\'')) text.erase(0, 1);
  if (means_no_number(text) && cell.kind != Cell::Kind::kList) return {};
  for (const auto& [written, plain] : {std::pair("−", "-"), {"–", "-"}, {"’", "'"}}) {
    for (size_t at = text.find(written); at != std::string::npos; at = text.find(written))
      text.replace(at, std::string_view(written).size(), plain);
  }
  if (text.starts_with('+')) text.erase(0, 1);
  const bool percent = text.ends_with('%');
  const std::string_view digits = trim(std::string_view(text).substr(0, text.size() - (percent ? 1 : 0)));
  return {digits.empty() ? "?" : std::string(digits), percent};
}

struct NumberMarks {
  char decimal = '.';
  char thousands = ' ';  // a point or a comma only where some cell shows it beyond doubt
};

// Nothing unless the separators of thousands stand where those do.
std::optional<std::string> without_thousands(const std::string& text, NumberMarks marks) {
  const std::string separators = {marks.thousands, ' ', '\'', '_'};
  const size_t end = std::min(text.find(marks.decimal), text.size());
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (separators.find(text[i]) == std::string::npos) {
      plain += text[i] == marks.decimal ? '.' : text[i];
    } else if (i > end || (end - i) % 4 != 0 || plain.find_first_of("123456789") == std::string::npos) {
      return std::nullopt;
    }
  }
  return plain;
}

std::optional<double> value_of(const NumberCell& cell, NumberMarks marks) {
  const std::optional<std::string> plain = without_thousands(cell.digits, marks);
  const std::optional<double> value = plain ? parse_number(with_exponent(*plain)) : std::nullopt;
  if (!value || !cell.percent) return value;
  // So that 81.2% is the very number that 0.812 is.
  return parse_number(*plain + "e-2").value_or(*value / 100);
}

// A cell that is no number either way has no say, or the error would blame the others.
NumberMarks marks_of(const std::vector<NumberCell>& cells) {
  std::vector<std::string_view> texts;
  for (const NumberCell& cell : cells) {
    const bool has_several = cell.digits.find_first_of(".,") != cell.digits.find_last_of(".,");
    for (const NumberMarks marks : {NumberMarks{'.', ','}, NumberMarks{',', '.'}}) {
      if (!value_of(cell, marks)) continue;
      if (has_several) return marks;
      texts.emplace_back(cell.digits);
    }
  }
  return {has_decimal_commas(texts) ? ',' : '.'};
}

[[noreturn]] void reject_number(const Table& table, int64_t row, int64_t column, NumberMarks marks) {
  const std::string& written = table.rows[row][column].text;
  const NumberCell cell = tidy_number(table.rows[row][column]);
  const std::optional<double> as_decimal = value_of(cell, {marks.decimal == '.' ? ',' : '.'});
  if (as_decimal) {
    reject_at(table.where(row),
              "'{}' in the column '{}' may or may not be {}, given the column's other numbers; write them all as "
              "in 1234.5",
              written, table.columns[column], *as_decimal);
  }
  reject_at(table.where(row), "'{}' in the column '{}' is not a number; write one as in 0.812, or leave the cell empty",
            written, table.columns[column]);
}

}  // namespace

std::vector<std::optional<double>> read_number_column(const Table& table, int64_t column) {
  std::vector<NumberCell> cells;
  cells.reserve(table.rows.size());
  for (const std::vector<Cell>& row : table.rows) cells.push_back(tidy_number(row[column]));
  const NumberMarks marks = marks_of(cells);
  const auto percent = std::ranges::find_if(cells, &NumberCell::percent);
  std::vector<std::optional<double>> values(cells.size());
  for (int64_t row = 0; row < table.size(); ++row) {
    if (cells[row].digits.empty()) continue;
    values[row] = value_of(cells[row], marks);
    if (!values[row]) reject_number(table, row, column, marks);
    if (percent == cells.end() || cells[row].percent || std::abs(*values[row]) <= 1) continue;
    reject_at(table.where(row), "'{}' in the column '{}' has no % sign, and line {} has one; write them all alike",
              table.rows[row][column].text, table.columns[column], table.lines[percent - cells.begin()]);
  }
  return values;
}

}  // namespace ablate
