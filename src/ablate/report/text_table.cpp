#include "ablate/report/text_table.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ablate/base/error.h"
#include "ablate/report/format.h"
#include "ablate/report/markup.h"

namespace ablate {
namespace {

using Columns = std::vector<TextTable::Column>;
using Row = std::vector<TextTable::Cell>;

std::string paint(const std::string& text, Color color) {
  constexpr std::array kCodes = {0, 32, 31, 33, 36};
  if (color == Color::kNone || text.empty()) return text;
  return strf("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(color)), text);
}

std::vector<int64_t> fit_widths(const Columns& columns, const std::vector<Row>& rows, int64_t limit) {
  std::vector<int64_t> widths(columns.size(), 1);
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(printable(row[i].text)));
  }
  for (int64_t total = std::accumulate(widths.begin(), widths.end(), TextTable::kGap * (std::ssize(widths) - 1));
       total > limit; --total) {
    int64_t* widest = nullptr;
    for (size_t i = 0; i < widths.size(); ++i) {
      if (columns[i].align == Align::kLeft &&
          widths[i] > (widest == nullptr ? TextTable::kNarrowestWrapped : *widest)) {
        widest = &widths[i];
      }
    }
    if (widest == nullptr) break;
    --*widest;
  }
  return widths;
}

std::string terminal_row(const Columns& columns, const std::vector<int64_t>& widths, const Row& row, bool color) {
  std::vector<std::vector<std::string>> cells;
  size_t height = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string shown = printable(row[i].text);
    height = std::max(
        height,
        cells.emplace_back(columns[i].align == Align::kLeft ? wrap(shown, widths[i]) : std::vector{shown}).size());
  }
  std::string text;
  for (size_t line = 0; line < height; ++line) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string piece = line < cells[i].size() ? cells[i][line] : "";
      const std::string padding(std::max<int64_t>(0, widths[i] - display_width(piece)), ' ');
      const std::string painted = paint(piece, color ? row[i].color : Color::kNone);
      text += columns[i].align == Align::kLeft ? painted + padding : padding + painted;
      text.append(TextTable::kGap, ' ');
    }
    text.resize(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace

void TextTable::add_row(std::vector<Cell> cells) {
  if (cells.size() > columns_.size()) fail("a row of {} cells does not fit {} columns", cells.size(), columns_.size());
  cells.resize(columns_.size(), "");
  rows_.push_back(std::move(cells));
}

std::string TextTable::terminal(bool color, int64_t width) const {
  std::vector<Row> rows(1);
  for (const Column& column : columns_) rows.front().emplace_back(column.title);
  rows.insert(rows.end(), rows_.begin(), rows_.end());
  const std::vector<int64_t> widths = fit_widths(columns_, rows, width);
  Row rule;
  for (const int64_t length : widths) rule.emplace_back(std::string(length, '-'));
  rows.insert(rows.begin() + 1, rule);
  std::string text;
  for (const Row& row : rows) text += terminal_row(columns_, widths, row, color);
  return text;
}

std::string TextTable::markdown() const {
  std::string text = "|";
  for (const Column& column : columns_) text += strf(" {} |", markdown_text(column.title));
  text += "\n|";
  for (const Column& column : columns_) text += column.align == Align::kLeft ? " --- |" : " ---: |";
  for (const Row& row : rows_) {
    text += "\n|";
    for (const Cell& cell : row) text += strf(" {} |", markdown_text(cell.text));
  }
  return text + "\n";
}

std::string TextTable::html() const {
  constexpr std::array kClasses = {"", "good", "bad", "", "even"};
  const auto style = [](const Column& column) {
    return column.align == Align::kLeft ? "" : column.minor ? R"(class="number minor")" : R"(class="number")";
  };
  std::string head;
  for (const Column& column : columns_) head += element("th", xml_text(column.title), style(column));
  std::string body;
  for (const Row& row : rows_) {
    std::string cells;
    for (size_t i = 0; i < row.size(); ++i) {
      std::string text = xml_text(columns_[i].align == Align::kLeft ? row[i].text : with_minus_signs(row[i].text));
      if (row[i].color != Color::kNone)
        text = element("span", text, strf(R"(class="{}")", kClasses.at(static_cast<size_t>(row[i].color))));
      cells += element("td", text, style(columns_[i]));
    }
    body += "\n" + element("tr", cells);
  }
  return element("div", element("table", element("thead", element("tr", head)) + element("tbody", body)),
                 R"(class="table")") +
         "\n";
}

}  // namespace ablate
