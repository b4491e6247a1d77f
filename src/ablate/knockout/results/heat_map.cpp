#include "ablate/knockout/results/heat_map.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ablate/base/text.h"
#include "ablate/report/drawing/canvas.h"
#include "ablate/report/format.h"
#include "ablate/report/text_table.h"

namespace ablate {
namespace {

constexpr size_t kMostColumns = 32;

std::string shaded(const std::string& text, double share, bool red) {
  // Colours of the 256-colour cube, from pale to full.
  constexpr std::array kReds = {231, 224, 217, 210, 203};
  constexpr std::array kBlues = {231, 195, 153, 117, 75};
  const auto level = static_cast<size_t>(std::lround(4 * share));
  return strf("\x1b[38;5;16;48;5;{}m{}\x1b[0m", (red ? kReds : kBlues).at(level), text);
}

// Shorter names first, so that heads.2 comes before heads.10.
bool in_order(const std::string& a, const std::string& b) { return std::pair(a.size(), a) < std::pair(b.size(), b); }

}  // namespace

std::string block_of(double share) {
  constexpr std::array kBlocks = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  return kBlocks.at(std::isfinite(share) ? std::lround(8 * std::clamp(share, 0.0, 1.0)) : 0);
}

void HeatMap::add(const std::string& site, double value, bool starred) {
  if (columns_.size() > kMostColumns) return;
  const std::vector<std::string> parts = split(site, '.');
  const size_t in_row = std::min<size_t>(parts[0] == "layers" ? 2 : 1, parts.size());
  Cell cell{join({parts.begin(), parts.begin() + in_row}, "."), join({parts.begin() + in_row, parts.end()}, "."), value,
            starred};
  if (cell.column.starts_with("heads.")) cell.column = parts.back();
  if (cell.column.empty()) cell.column = "whole";
  if (std::ranges::count(rows_, cell.row) == 0) rows_.push_back(cell.row);
  if (std::ranges::count(columns_, cell.column) == 0)
    columns_.insert(std::ranges::upper_bound(columns_, cell.column, in_order), cell.column);
  cells_.push_back(std::move(cell));
}

bool HeatMap::is_grid() const { return columns_.size() > 1 && columns_.size() <= kMostColumns; }

const HeatMap::Cell* HeatMap::find(const std::string& row, const std::string& column) const {
  const auto found =
      std::ranges::find_if(cells_, [&](const Cell& cell) { return cell.row == row && cell.column == column; });
  return found == cells_.end() ? nullptr : &*found;
}

double HeatMap::largest() const {
  double size = 0;
  for (const Cell& cell : cells_) size = std::isfinite(cell.value) ? std::max(size, std::abs(cell.value)) : size;
  return size;
}

std::string HeatMap::text_of(const Cell& cell) const {
  if (!std::isfinite(cell.value)) return "n/a ";
  // Three digits of the largest, unless one fewer still says enough and keeps a dozen heads on a line.
  const int decimals = std::min(8, decimals_for(largest() / 3, 1));
  return format_number(cell.value, decimals) + (cell.starred ? "*" : " ");
}

Grid HeatMap::grid(bool flipped) const {
  Grid grid = {.column_title = parse_integer(columns_.front()) ? "head" : "", .rows = rows_, .columns = columns_};
  const double size = largest();
  for (const Cell& cell : cells_) {
    const double shade = std::isfinite(cell.value) && size > 0 ? cell.value / size : 0;
    grid.cells.push_back({static_cast<size_t>(std::ranges::find(rows_, cell.row) - rows_.begin()),
                          static_cast<size_t>(std::ranges::find(columns_, cell.column) - columns_.begin()),
                          flipped ? -shade : shade, typeset(std::string(trim(text_of(cell))))});
  }
  return grid;
}

std::string HeatMap::terminal(bool color, bool higher_is_better) const {
  size_t label = 0;
  size_t width = 0;
  for (const Cell& cell : cells_) {
    label = std::max(label, cell.row.size());
    width = std::max({width, text_of(cell).size() + 1, cell.column.size() + 2});
  }
  const std::string gap = color ? "" : " ";
  std::string text(label, ' ');
  for (const std::string& column : columns_) text += strf("{:>{}} ", column, width - 1) + gap;
  for (const std::string& row : rows_) {
    text.erase(text.find_last_not_of(' ') + 1);
    text += strf("\n{:<{}}", row, label);
    for (const std::string& column : columns_) {
      const Cell* cell = find(row, column);
      const std::string number = strf("{:>{}}", cell != nullptr ? text_of(*cell) : "", width);
      if (cell == nullptr || !std::isfinite(cell->value)) {
        text += number + gap;
        continue;
      }
      const double share = largest() > 0 ? std::abs(cell->value) / largest() : 0;
      text += color ? shaded(number, share, (cell->value > 0) != higher_is_better) : number + block_of(share);
    }
  }
  return text.erase(text.find_last_not_of(' ') + 1) + "\n";
}

std::string HeatMap::markdown() const {
  std::vector<TextTable::Column> titles = {{"layer"}};
  for (const std::string& column : columns_) titles.push_back({column, Align::kRight});
  TextTable table(titles);
  for (const std::string& row : rows_) {
    std::vector<TextTable::Cell> cells = {row};
    for (const std::string& column : columns_) {
      const Cell* cell = find(row, column);
      cells.emplace_back(cell == nullptr ? ""
                                         : std::string(trim(block_of(std::abs(cell->value) / largest()) + " " +
                                                            std::string(trim(text_of(*cell))))));
    }
    table.add_row(cells);
  }
  return table.markdown();
}

}  // namespace ablate
