#include "ablate/report/latex/layout.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "ablate/base/text.h"
#include "ablate/report/drawing/style.h"
#include "ablate/report/latex/measure.h"
#include "ablate/report/markup.h"

namespace ablate {
namespace {

// In ems.
constexpr double kLeastGap = 0.75;  // between columns, where a mark hangs
constexpr double kWidestGap = 1.4;
constexpr double kMarkRoom = 0.7;
constexpr double kPlusMinus = 1.2;  // with its thin spaces
constexpr double kWidestWords = 9;  // of a column of text, and of a word in a title
constexpr double kBolder = 1.16;

struct TexStyle {
  int font_size;
  bool stacks;        // each spread stands under its value
  double name_width;  // that the first column gets at least, if it needs as much
};

using TexLines = std::vector<std::string>;

double cell_ems(const ReportCell& cell, bool stacks) {
  const double value = tex_ems(with_minus_signs(cell.text)) * (cell.best ? kBolder : 1);
  if (cell.spread.empty()) return value;
  const double spread = kPlusMinus + tex_ems(cell.spread);
  return stacks ? std::max(value, spread) : value + spread;
}

double natural_ems(const ReportColumn& column, bool stacks) {
  double ems = 0;
  for (const ReportCell& cell : column.cells)
    ems = std::max(ems, column.align == Align::kLeft ? tex_ems(cell.text) : cell_ems(cell, stacks));
  if (column.align == Align::kLeft) ems = std::max(ems, tex_ems(column.title));
  for (const std::string& piece : tex_pieces(column.title))
    ems = std::max(ems, std::min(tex_ems(trim(piece)), kWidestWords));
  return ems;
}

TexLines escaped_lines(std::string_view text, double ems) {
  TexLines lines = tex_lines(text, ems);
  for (std::string& line : lines) line = tex_text(line);
  return lines;
}

std::string tex_mark(const std::string& mark) {
  if (mark.empty()) return "";
  const std::string symbol = tex_text(mark);  // in dollars or in braces
  return strf("\\rlap{{$^{{{}}}$}}", symbol.substr(1, symbol.size() - 2));
}

TexLines number_lines(const ReportCell& cell, bool stacks) {
  std::string value = tex_text(with_minus_signs(cell.text));
  if (cell.best) value = strf(R"(\textbf{{{}}})", value);
  if (cell.spread.empty()) return {value + tex_mark(cell.mark)};
  const std::string spread = R"($\pm$\,)" + tex_text(cell.spread);
  return stacks ? TexLines{value + tex_mark(cell.mark), spread}
                : TexLines{value + "\\," + spread + tex_mark(cell.mark)};
}

// One row, whose cells may have several lines. Titles stand on the rule, and the rest hang from the top.
TexLines joined_row(std::vector<TexLines> cells, bool is_title) {
  const size_t height = std::ranges::max(cells, {}, &TexLines::size).size();
  for (TexLines& cell : cells) cell.insert(is_title ? cell.begin() : cell.end(), height - cell.size(), "");
  TexLines lines;
  for (size_t line = 0; line < height; ++line) {
    std::vector<std::string> parts;
    parts.reserve(cells.size());
    for (const TexLines& cell : cells) parts.push_back(cell[line]);
    lines.push_back(strf("{} \\\\", trim(join(parts, " & "))));
  }
  return lines;
}

// Some of a table's columns, side by side.
class TexPanel {
 public:
  TexPanel(const ReportTable& table, const std::vector<size_t>& chosen, const std::vector<double>& widths,
           const TexStyle& style)
      : table_(table), style_(style), slack_(kColumnPoints / style.font_size + kLeastGap) {
    for (const size_t index : chosen) {
      columns_.push_back(&table.columns[index]);
      widths_.push_back(widths[index]);
      slack_ -= widths[index] + kLeastGap;
    }
    if (columns_.back()->has_marks()) slack_ -= kMarkRoom;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i]->align == Align::kLeft) widen(i, natural_ems(*columns_[i], style.stacks));
    }
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (const double title = tex_ems(columns_[i]->title); title - widths_[i] <= slack_) widen(i, title);
    }
    for (size_t row = 0; row < table.rows(); ++row) rows_.push_back(row_lines(row));
  }

  size_t lines() const {
    size_t count = 0;
    for (const TexLines& row : rows_) count += row.size();
    return count;
  }

  // As when an interval is parted from its difference.
  bool begins_midway() const { return columns_.size() > 1 && columns_[1]->continues; }

  // Several panels are made equally wide.
  std::vector<Tabular> tabulars(bool is_one_of_several) const {
    const bool has_tall_rows = lines() > rows_.size();
    std::vector<Tabular> parts(1);
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (parts.back().lines + rows_[row].size() > kMostTabularLines && parts.back().lines > 0) parts.emplace_back();
      Tabular& part = parts.back();
      if (part.lines > 0 && row + table_.reference_rows == rows_.size()) {
        part.source += "\\midrule\n";
      } else if (part.lines > 0 && has_tall_rows) {
        part.source += "\\addlinespace[2pt]\n";
      }
      part.source += join(rows_[row], "\n") + "\n";
      part.lines += rows_[row].size();
    }
    for (Tabular& part : parts) frame(part, is_one_of_several);
    return parts;
  }

 private:
  void widen(size_t column, double ems) {
    const double added = std::clamp(ems - widths_[column], 0.0, std::max(slack_, 0.0));
    widths_[column] += added;
    slack_ -= added;
  }

  TexLines row_lines(size_t row) const {
    std::vector<TexLines> cells;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const ReportCell& cell = columns_[i]->cell(row);
      cells.push_back(columns_[i]->align == Align::kLeft ? escaped_lines(cell.text, widths_[i])
                                                         : number_lines(cell, style_.stacks));
    }
    return joined_row(std::move(cells), false);
  }

  void frame(Tabular& part, bool fills_column) const {
    constexpr size_t kLinesOfRules = 2;
    std::string alignment;
    std::vector<TexLines> titles;
    for (size_t i = 0; i < columns_.size(); ++i) {
      alignment += columns_[i]->align == Align::kLeft ? 'l' : 'r';
      titles.push_back(escaped_lines(columns_[i]->title, widths_[i]));
    }
    alignment += columns_.back()->has_marks()
                     ? strf(R"(@{{\hspace{{{:.0f}pt}}}})", std::floor(kMarkRoom * style_.font_size))
                     : "@{}";
    const TexLines head = joined_row(std::move(titles), true);
    const double gap = std::clamp(kLeastGap + slack_ / static_cast<double>(columns_.size()), kLeastGap, kWidestGap);
    const std::string opening =
        fills_column ? strf(R"({{tabular*}}{{{:g}pt}}{{@{{\extracolsep{{\fill}}}})", kColumnPoints) : "{tabular}{@{}";
    part.source = strf(
        "\\setlength{{\\tabcolsep}}{{{:g}pt}}\n\\begin{}{}}}\n\\toprule\n{}\n\\midrule\n{}\\bottomrule\n\\end{{{}}}\n",
        std::floor(2 * gap * style_.font_size) / 4, opening, alignment, join(head, "\n"), part.source,
        fills_column ? "tabular*" : "tabular");
    part.lines += head.size() + kLinesOfRules;
  }

  const ReportTable& table_;
  TexStyle style_;
  double slack_;
  std::vector<const ReportColumn*> columns_;
  std::vector<double> widths_;
  std::vector<TexLines> rows_;
};

std::vector<TexPanel> panels_of(const ReportTable& table, const TexStyle& style) {
  std::vector<double> widths;
  for (const ReportColumn& column : table.columns) {
    const double most = widths.empty() ? style.name_width : column.align == Align::kLeft ? kWidestWords : INFINITY;
    widths.push_back(std::min(natural_ems(column, style.stacks), most));
  }
  const bool has_marks = std::ranges::any_of(table.columns, &ReportColumn::has_marks);
  const double limit = kColumnPoints / style.font_size - (has_marks ? kMarkRoom : 0);
  std::vector<TexPanel> panels;
  for (const std::vector<size_t>& chosen : split_into_panels(table, widths, kLeastGap, limit))
    panels.emplace_back(table, chosen, widths, style);
  return panels;
}

}  // namespace

TexLayout lay_out_for_column(const std::vector<ReportTable>& choices) {
  constexpr size_t kLinesOfAPanel = 4;
  constexpr std::array<TexStyle, 5> kStyles = {
      {{9, false, 12}, {8, false, 12}, {8, false, 6}, {8, true, 12}, {8, true, 6}}};
  TexLayout layout;
  std::vector<TexPanel> best;
  size_t fewest = SIZE_MAX;
  for (size_t choice = 0; choice < choices.size(); ++choice) {
    for (const TexStyle& style : kStyles) {
      std::vector<TexPanel> panels = panels_of(choices[choice], style);
      size_t lines = 0;
      for (const TexPanel& panel : panels) lines += kLinesOfAPanel + panel.lines();
      lines += std::ranges::count_if(panels | std::views::drop(1), &TexPanel::begins_midway);
      if (lines >= fewest) continue;
      fewest = lines;
      best = std::move(panels);
      layout.choice = choice;
      layout.font_size = style.font_size;
    }
  }
  for (const TexPanel& panel : best)
    std::ranges::move(panel.tabulars(best.size() > 1), std::back_inserter(layout.tabulars));
  return layout;
}

}  // namespace ablate
